// The two products in halves. ldmatrix transposes where it must.
#pragma symbols pack_half8 add_products load_queries add_scores add_values Queries
#define RUN_PIECES 1
#define STAGE_QUERY(line, d, v) ((local uint2 *)(line))[(d) / 4] = pack_half4(v)

INLINE uint4 pack_half8(float8 v) { return (uint4)(pack_half4(v.lo), pack_half4(v.hi)); }

#ifdef KEY_ADDRESS
#define FETCH_KEY(to) copy_async(to, KEY_ADDRESS(b, key, h, d), exists)
#else
#define FETCH_KEY(to) *(to) = pack_half8(exists ? key8(b, key, h, d) : (float8)(0))
#endif
#ifdef VALUE_ADDRESS
#define FETCH_VALUE(to) copy_async(to, VALUE_ADDRESS(b, key, h, d), exists)
#else
#define FETCH_VALUE(to) *(to) = pack_half8(exists ? value8(b, key, h, d) : (float8)(0))
#endif

// Adds `left` times a tile's 16 terms from `k` on, for its 16 columns from `n` on.
INLINE void add_products(CONTEXT_PARAMETERS, float sums[2][4], uint4 left, local uint4 *tile, uint pitch,
                         bool lines_are_terms, int n, int k) {
  const uint lane = get_local_id(0) % SUBGROUP_SIZE, across = n + lane / 16 * 8, along = k + lane / 8 % 2 * 8;
  const uint row = lines_are_terms ? (along + lane % 8) * pitch + across / 8
                                   : (across + lane % 8) * pitch + along / 8;
  const uint4 right = load_fragment(CONTEXT, tile + row, lines_are_terms);
  mma_halves(CONTEXT, sums[0], left, right.lo);
  mma_halves(CONTEXT, sums[1], left, right.hi);
}

typedef struct { uint4 fragments[PADDED(DEPTH) / 16]; } Queries;

INLINE void load_queries(CONTEXT_PARAMETERS, Queries *to, local uint4 *lines) {
  const uint lane = get_local_id(0) % SUBGROUP_SIZE;
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 16; k++)
    to->fragments[k] = load_fragment(CONTEXT, lines + lane % 16 * QUERY_PITCH + 2 * k + lane / 16, false);
}

INLINE void add_scores(CONTEXT_PARAMETERS, float scores[][4], const Queries *queries, local uint4 *keys) {
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 16; k++)
    UNROLL for (int j = 0; j < TILE_KEYS / 8; j += 2)
      add_products(CONTEXT, scores + j, queries->fragments[k], keys, PITCH(KEY_BY_TIME, DEPTH),
                   KEY_BY_TIME, 8 * j, 16 * k);
}

INLINE void add_values(CONTEXT_PARAMETERS, float mixed[][4], float weights[][4], local uint4 *values) {
  UNROLL for (int k = 0; k < TILE_KEYS / 16; k++) {
    const uint4 left = (uint4)(pack_half4(FOUR(weights[2 * k])), pack_half4(FOUR(weights[2 * k + 1])));
    UNROLL for (int j = 0; j < PADDED(VALUE_DEPTH) / 8; j += 2)
      add_products(CONTEXT, mixed + j, left, values, PITCH(VALUE_BY_TIME, VALUE_DEPTH), !VALUE_BY_TIME,
                   8 * j, 16 * k);
  }
}
