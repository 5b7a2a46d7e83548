// The two products in floats, each as three on the tensor cores. A sum may take its terms in any
// order, so lane 4 * g + t takes terms 2t and 2t + 1 of each eight, as its scores come.
#pragma symbols put_run add_product load_queries add_scores add_values Queries
#define RUN_PIECES 2
#define STAGE_QUERY(line, d, v) ((local float4 *)(line))[(d) / 4] = (v)
#define FETCH_KEY(to) put_run(to, exists ? key8(b, key, h, d) : (float8)(0))
#define FETCH_VALUE(to) put_run(to, exists ? value8(b, key, h, d) : (float8)(0))

INLINE void put_run(local uint4 *to, float8 run) { to[0] = as_uint4(run.lo), to[1] = as_uint4(run.hi); }

// `left` has this lane's terms for two rows, and the tile those from `k` on for column `n` + g.
INLINE void add_product(CONTEXT_PARAMETERS, float *sums, float4 left, local uint4 *tile, uint pitch,
                        bool lines_are_terms, int n, int k) {
  const uint lane = get_local_id(0) % SUBGROUP_SIZE, column = n + lane / 4, term = k + lane % 4 * 2;
  local const float *from = (local const float *)tile +
                            (lines_are_terms ? 4 * pitch * term + column : 4 * pitch * column + term);
  const float2 right = lines_are_terms ? (float2)(from[0], from[4 * pitch]) : *(local const float2 *)from;
  const float4 rest = rest_of_finite(left);
  mma_tf32(CONTEXT, sums, rest.lo, rest.hi, right);
  mma_tf32(CONTEXT, sums, left.lo, left.hi, rest_of_finite(right.xyxy).lo);
  mma_tf32(CONTEXT, sums, left.lo, left.hi, right);
}

typedef struct { float4 fragments[PADDED(DEPTH) / 8]; } Queries;

INLINE void load_queries(CONTEXT_PARAMETERS, Queries *to, local uint4 *lines) {
  const uint lane = get_local_id(0) % SUBGROUP_SIZE;
  local const float2 *from = (local const float2 *)(lines + lane / 4 * QUERY_PITCH) + lane % 4;
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 8; k++)
    to->fragments[k] = (float4)(from[4 * k], from[4 * k + 16 * QUERY_PITCH]);
}

INLINE void add_scores(CONTEXT_PARAMETERS, float scores[][4], const Queries *queries, local uint4 *keys) {
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 8; k++)
    UNROLL for (int j = 0; j < TILE_KEYS / 8; j++)
      add_product(CONTEXT, scores[j], queries->fragments[k], keys, PITCH(KEY_BY_TIME, DEPTH), KEY_BY_TIME,
                  8 * j, 8 * k);
}

// Tensor cores round their sums toward zero, so each tile's starts anew.
INLINE void add_values(CONTEXT_PARAMETERS, float mixed[][4], float weights[][4], local uint4 *values) {
  UNROLL for (int first = 0; first < PADDED(VALUE_DEPTH) / 8; first += 2) {
    float sums[2][4] = {{0}};
    UNROLL for (int k = 0; k < TILE_KEYS / 8; k++)
      UNROLL for (int j = 0; j < 2; j++)
        add_product(CONTEXT, sums[j], FOUR(weights[k]), values, PITCH(VALUE_BY_TIME, VALUE_DEPTH),
                    !VALUE_BY_TIME, 8 * (first + j), 8 * k);
    UNROLL for (int i = 0; i < 8; i++) mixed[first + i / 4][i % 4] += sums[i / 4][i % 4];
  }
}
