// The two products in halves. ldmatrix transposes where it must.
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

// The right operands of two products: 16 terms from `k` on, for 16 columns from `n` on.
INLINE void load_right(uint *to, local uint4 *tile, uint pitch, bool lines_are_terms, int n, int k) {
  const uint lane = get_local_id(0) % 32, across = n + lane / 16 * 8, along = k + lane / 8 % 2 * 8;
  if (lines_are_terms)
    load_transposed_fragment(to, SHARED_ADDRESS(tile + (along + lane % 8) * pitch + across / 8));
  else
    load_fragment(to, SHARED_ADDRESS(tile + (across + lane % 8) * pitch + along / 8));
}

typedef struct { uint fragments[PADDED(DEPTH) / 16][4]; } Queries;

INLINE void load_queries(Queries *to, local uint4 *lines) {
  const uint lane = get_local_id(0) % 32;
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 16; k++)
    load_fragment(to->fragments[k], SHARED_ADDRESS(lines + lane % 16 * QUERY_PITCH + 2 * k + lane / 16));
}

INLINE void add_scores(float scores[][4], const Queries *queries, local uint4 *keys) {
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 16; k++)
    UNROLL for (int j = 0; j < TILE_KEYS / 8; j += 2) {
      uint right[4];
      load_right(right, keys, PITCH(KEY_BY_TIME, DEPTH), KEY_BY_TIME, 8 * j, 16 * k);
      mma(scores[j], queries->fragments[k], right[0], right[1]);
      mma(scores[j + 1], queries->fragments[k], right[2], right[3]);
    }
}

INLINE void add_values(float mixed[][4], float weights[][4], local uint4 *values) {
  UNROLL for (int k = 0; k < TILE_KEYS / 16; k++) {
    const uint2 near = pack_half4(FOUR(weights[2 * k])), far = pack_half4(FOUR(weights[2 * k + 1]));
    const uint left[4] = {near.x, near.y, far.x, far.y};
    UNROLL for (int j = 0; j < PADDED(VALUE_DEPTH) / 8; j += 2) {
      uint right[4];
      load_right(right, values, PITCH(VALUE_BY_TIME, VALUE_DEPTH), !VALUE_BY_TIME, 8 * j, 16 * k);
      mma(mixed[j], left, right[0], right[1]);
      mma(mixed[j + 1], left, right[2], right[3]);
    }
  }
}
