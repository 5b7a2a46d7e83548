// A wave multiplies 16 rows by 16 columns. The weights are the instruction's left operand, so that
// a lane's sums are neighbouring columns of one row.
#pragma symbols Sum Inputs Weights load_inputs load_weights multiply
#define LANE_SUMS 8
#define LANE_RUNS 2
#define RUN_ROW(lane, run) ((lane) % 16)
#define RUN_COLUMN(lane, run) ((lane) / 16 * 8 + 4 * (run))
#define RUN_OF(sums, run) vload4(run, sums)
#define SUM_AS_FLOAT(sum) (sum)
typedef float Sum;

#if WMMA_VERSION == 11
typedef uint8 Inputs;
#define MY_TERMS(pieces) (uint8)((pieces)[0], (pieces)[1])
#else
typedef uint4 Inputs;
#define MY_TERMS(pieces) (pieces)[get_local_id(0) / 16 % 2]
#endif
typedef Inputs Weights;

INLINE Inputs load_inputs(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  return MY_TERMS(from + INPUT_SLOT(row + (uint)get_local_id(0) % 16, piece));
}

INLINE Weights load_weights(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  return MY_TERMS(from + WEIGHT_SLOT(row + (uint)get_local_id(0) % 16, piece));
}

INLINE void multiply(CONTEXT_PARAMETERS, Sum *sums, Inputs inputs, Weights weights, bool adds) {
  vstore8(wmma(CONTEXT, weights, inputs, vload8(0, sums)), 0, sums);
}
