#pragma symbols unpack_half8
#define KEY_HEAD(h) ((h) / (HEADS / KEY_HEADS))
#define DEPTH8 ((DEPTH + 7) / 8)
#define VALUE_DEPTH8 ((VALUE_DEPTH + 7) / 8)
#define SCORE(dot) (SOFTCAP > 0 ? SOFTCAP * tanh((dot) * SCALE / SOFTCAP) : (dot) * SCALE)
// What to subtract from scores whose highest is this, so that a run of -inf gives 0 and not NaN.
#define SHIFT(highest) ((highest) == -INFINITY ? 0.0f : (highest))

INLINE float8 unpack_half8(uint4 bits) { return (float8)(unpack_half4(bits.lo), unpack_half4(bits.hi)); }

// The keys that any of `count` queries from `t` on can see: the first, and one past the last.
#define VISIBLE_KEYS(first, end, b, t, h, count)                          \
  int first = KEYS, end = 0;                                              \
  _Pragma("unroll 8") for (int i = 0; i < (count); i++) {                 \
    first = min(first, (int)visible(b, min((int)(t) + i, TIME - 1), h, 0)); \
    end = max(end, (int)visible(b, min((int)(t) + i, TIME - 1), h, 1));   \
  }                                                                       \
  first = max(first, 0);                                                  \
  end = min(end, KEYS)

// Where tiles of TILE_KEYS stop, that run from `start` rounded down to eight until they reach `end`.
#define END_OF_TILES(start, end) \
  ((start) / 8 * 8 + ((end) - (start) / 8 * 8 + TILE_KEYS - 1) / TILE_KEYS * TILE_KEYS)

// Runs `write` on each element `v`, at `key` and `d`, of a tile of `count` keys from `first` on.
// Elements past the end of either axis are zeros.
#define FOR_TILE(load8, by_time, depth, b, h, first, count, write)                            \
  for (uint i = get_local_id(0); i < (count) * (((depth) + 7) / 8); i += THREADS) {           \
    const uint across = (by_time) ? (count) / 8 : ((depth) + 7) / 8;                          \
    const int first_key = (by_time) ? i % across * 8 : i / across;                            \
    const int first_d = (by_time) ? i / across : i % across * 8;                              \
    const bool exists = (first) + first_key < KEYS && first_d < (depth);                      \
    const float8 x = exists ? load8(b, (first) + first_key, h, first_d) : (float8)(0);        \
    const float lanes[8] = {x.s0, x.s1, x.s2, x.s3, x.s4, x.s5, x.s6, x.s7};                  \
    UNROLL for (int lane = 0; lane < 8; lane++) {                                             \
      const int key = first_key + ((by_time) ? lane : 0), d = first_d + ((by_time) ? 0 : lane); \
      const float v = lanes[lane];                                                            \
      write;                                                                                  \
    }                                                                                         \
  }
