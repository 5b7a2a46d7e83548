// A warp multiplies 16 rows by 16 columns, as two products of 8 columns.
#pragma symbols Sum Inputs Weights load_inputs load_weights multiply
#define LANE_SUMS 8
#define LANE_RUNS 2
#define RUN_ROW(lane, run) ((lane) / 4 + 8 * (run))
#define RUN_COLUMN(lane, run) ((lane) % 4 * 4)
#define RUN_OF(sums, run) \
  (Total4)(sums[2 * (run)], sums[2 * (run) + 1], sums[2 * (run) + 4], sums[2 * (run) + 5])
#define SUM_AS_FLOAT(sum) (sum)
typedef Total Sum;
typedef uint4 Inputs;
typedef uint4 Weights;
#define WEIGHTS_OF(word) (uint4)(word)
#if BYTES
#define MMA mma_bytes
#else
#define MMA mma_halves
#endif

INLINE Inputs load_inputs(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  const uint lane = get_local_id(0) % 32;
  return load_fragment(CONTEXT, from + INPUT_SLOT(row + lane % 16, piece + lane / 16), false);
}

INLINE Weights load_weights(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  const uint lane = get_local_id(0) % 32;
  const uint slot = WEIGHT_SLOT(row + lane / 16 * 8 + lane % 8, piece + lane / 8 % 2);
  return load_fragment(CONTEXT, from + slot, false);
}

INLINE void multiply(CONTEXT_PARAMETERS, Sum *sums, Inputs inputs, Weights weights, bool adds) {
  MMA(CONTEXT, sums, inputs, weights.lo);
  MMA(CONTEXT, sums + 4, inputs, weights.hi);
}
