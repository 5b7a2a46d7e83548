// A thread multiplies one piece of one row by that piece of four columns.
#pragma symbols Piece Sum Inputs Weights load_inputs load_weights multiply
#define LANE_SUMS 4
#define LANE_RUNS 1
#define RUN_ROW(lane, run) 0
#define RUN_COLUMN(lane, run) 0
#define RUN_OF(sums, run) (Total4)(sums[0], sums[1], sums[2], sums[3])

#if BYTES
typedef int4 Piece;
typedef int Sum;
#define SUM_AS_FLOAT(sum) (sum)
#define WEIGHTS_OF(word) (Weights){{(int4)(word), (int4)(word), (int4)(word), (int4)(word)}}
#elif HALF_OPERANDS
// Pairs of halves take one instruction, so the even and the odd terms are summed side by side.
typedef half Piece __attribute__((ext_vector_type(8)));
typedef half Sum __attribute__((ext_vector_type(2)));
#define ADD_PRODUCTS(sum, a, b) sum + a.s01 * b.s01 + a.s23 * b.s23 + a.s45 * b.s45 + a.s67 * b.s67
#define SUM_AS_FLOAT(sum) ((float)(sum).x + (float)(sum).y)
#else
typedef float4 Piece;
typedef float Sum;
#define ADD_PRODUCTS(sum, a, b) sum + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w
#define SUM_AS_FLOAT(sum) (sum)
#endif
typedef Piece Inputs;
typedef struct { Piece columns[4]; } Weights;

INLINE Inputs load_inputs(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  return *(local const Piece *)(from + INPUT_SLOT(row, piece));
}

INLINE Weights load_weights(CONTEXT_PARAMETERS, Operand from, uint row, uint piece) {
  local const Piece *first = (local const Piece *)(from + WEIGHT_SLOT(row, piece));
  return (Weights){{first[0], first[PIECES], first[2 * PIECES], first[3 * PIECES]}};
}

INLINE void multiply(CONTEXT_PARAMETERS, Sum *sums, Inputs inputs, Weights weights, bool adds) {
#if BYTES
  const Piece *w = weights.columns;
  int4 run = RUN_OF(sums, 0);
#define ADD_WORD(k) run = add_dots(run, inputs.k, (int4)(w[0].k, w[1].k, w[2].k, w[3].k));
  ADD_WORD(x) ADD_WORD(y) ADD_WORD(z) ADD_WORD(w)
  sums[0] = run.x;
  sums[1] = run.y;
  sums[2] = run.z;
  sums[3] = run.w;
#else
  UNROLL for (int i = 0; i < 4; i++)
    sums[i] = ADD_PRODUCTS((adds ? sums[i] : (Sum)(0)), inputs, weights.columns[i]);
#endif
}
