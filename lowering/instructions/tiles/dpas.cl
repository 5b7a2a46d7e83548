// A sub-group multiplies a row for each lane by 8 columns. The weights are the instruction's left
// operand, so that a lane's sums are neighbouring columns of one row.
#pragma symbols Sum Inputs Weights load_inputs load_weights multiply
#define LANE_SUMS 8
#define LANE_RUNS 2
#define RUN_ROW(lane, run) (lane)
#define RUN_COLUMN(lane, run) (4 * (run))
#define RUN_OF(sums, run) vload4(run, sums)
#define SUM_AS_FLOAT(sum) (sum)
typedef float Sum;
typedef int8 Inputs;
typedef Terms Weights;

INLINE Inputs load_inputs(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  Operand pieces = from + INPUT_SLOT(row + (uint)get_local_id(0) % LANES, piece);
  return as_int8((uint8)(pieces[0], pieces[1]));
}

INLINE Weights load_weights(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
#define MY_SHARE(i) ((local const Share *)(from + WEIGHT_SLOT(row + (i), piece)))[get_local_id(0) % LANES]
  return (Weights)(MY_SHARE(0), MY_SHARE(1), MY_SHARE(2), MY_SHARE(3),
                   MY_SHARE(4), MY_SHARE(5), MY_SHARE(6), MY_SHARE(7));
}

INLINE void multiply(CONTEXT_PARAMETERS, Sum *sums, Inputs inputs, Weights weights, bool adds) {
  vstore8(dpas(CONTEXT, weights, inputs, vload8(0, sums)), 0, sums);
}
