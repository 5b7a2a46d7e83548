// Attention on NVIDIA's tensor cores. A warp takes 16 queries of one head, and keeps their scores,
// their running softmax and their sums in registers. The group fetches the next tile of keys and
// values meanwhile, in the layout that they have, and ldmatrix transposes where it must.
// SPLITS teams of WARPS warps take turns at the tiles, and join their results at the end.
#define TEAM_SIZE (32 * WARPS)
#define GROUP_ROWS (16 * WARPS)
#define ROW_GROUPS ((TIME + GROUP_ROWS - 1) / GROUP_ROWS)
#define PADDED(n) (((n) + 15) / 16 * 16)
#define LINES(by_time, depth) ((by_time) ? PADDED(depth) : TILE_KEYS)
#define PIECES(by_time, depth) (((by_time) ? TILE_KEYS : PADDED(depth)) / 8)
// The spare piece of each line keeps ldmatrix off shared banks.
#define TILE_SIZE(by_time, depth) (LINES(by_time, depth) * (PIECES(by_time, depth) + 1))
#define KEY_SIZE TILE_SIZE(KEY_BY_TIME, DEPTH)
#define STAGE_SIZE (KEY_SIZE + TILE_SIZE(VALUE_BY_TIME, VALUE_DEPTH))
#define FOUR(array) (float4)((array)[0], (array)[1], (array)[2], (array)[3])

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
#define FETCH_TILE(fetch, to, by_time, depth)                                                  \
  _Pragma("unroll 4") for (uint done = 0; done < LINES(by_time, depth) * PIECES(by_time, depth); \
                           done += TEAM_SIZE) {                                                \
    const uint i = done + get_local_id(0) % TEAM_SIZE;                                         \
    if (LINES(by_time, depth) * PIECES(by_time, depth) % TEAM_SIZE &&                          \
        i >= LINES(by_time, depth) * PIECES(by_time, depth))                                   \
      break;                                                                                   \
    const int line = i / PIECES(by_time, depth), piece = i % PIECES(by_time, depth);           \
    const int key = first + ((by_time) ? 8 * piece : line), d = (by_time) ? line : 8 * piece;  \
    const bool exists = key < KEYS && d < (depth);                                             \
    fetch(to + line * (PIECES(by_time, depth) + 1) + piece);                                   \
  }

INLINE void fetch_stage(CONTEXT_PARAMETERS, local uint4 *to, int b, int h, int first) {
  FETCH_TILE(FETCH_KEY, to, KEY_BY_TIME, DEPTH)
  FETCH_TILE(FETCH_VALUE, to + KEY_SIZE, VALUE_BY_TIME, VALUE_DEPTH)
}

// The right operands of two products: 16 terms from `k` on, for 16 columns from `n` on.
INLINE void load_right(uint *to, local uint4 *tile, uint pieces, bool lines_are_terms, int n, int k) {
  const uint lane = get_local_id(0) % 32, across = n + lane / 16 * 8, along = k + lane / 8 % 2 * 8;
  if (lines_are_terms)
    load_transposed_fragment(to, SHARED_ADDRESS(tile + (along + lane % 8) * (pieces + 1) + across / 8));
  else
    load_fragment(to, SHARED_ADDRESS(tile + (across + lane % 8) * (pieces + 1) + along / 8));
}

INLINE float quick_exp(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * M_LOG2E_F));
  return power;
}

KERNEL(THREADS) attention_mma(PARAMETERS) {
#ifdef LARGE_LOCAL
  LARGE_LOCAL(memory, LOCAL_BYTES);
#else
  local uint4 memory[LOCAL_BYTES / 16];
#endif
  const int thread = get_local_id(0), lane = thread % 32, warp = thread / 32 % WARPS;
  const int split = thread / TEAM_SIZE;
  // Under a causal mask the last queries take longest, so they start first.
  const int t = (ROW_GROUPS - 1 - get_group_id(0) / (BATCH * HEADS)) * GROUP_ROWS;
  const int h = get_group_id(0) % HEADS, b = get_group_id(0) / HEADS % BATCH;
  const int my_row = t + 16 * warp + lane / 4;
  int start = KEYS, end = 0;
  UNROLL for (int i = lane; i < GROUP_ROWS; i += 32) {
    start = min(start, (int)visible(b, min(t + i, TIME - 1), h, 0));
    end = max(end, (int)visible(b, min(t + i, TIME - 1), h, 1));
  }
  asm volatile("redux.sync.min.s32 %0, %0, -1;" : "+r"(start));
  asm volatile("redux.sync.max.s32 %0, %0, -1;" : "+r"(end));
  start = max(start, 0) / 8 * 8, end = min(end, KEYS);
  local uint4 *own = memory + split * STAGE_SIZE;
  if (start + split * TILE_KEYS < end)
    fetch_stage(CONTEXT, own, b, KEY_HEAD(h), start + split * TILE_KEYS);
  COMMIT_COPIES;

  // The queries pass through the stage that is still free.
  local uint4 *staged = memory + SPLITS * STAGE_SIZE;
  _Pragma("unroll 4") for (int i = thread; i < GROUP_ROWS * PADDED(DEPTH) / 4; i += THREADS) {
    const int row = i / (PADDED(DEPTH) / 4), d = i % (PADDED(DEPTH) / 4) * 4;
    ((local uint2 *)(staged + row * (PADDED(DEPTH) / 8 + 1)))[d / 4] =
        pack_half4(d < DEPTH ? query4(b, min(t + row, TIME - 1), h, d) : (float4)(0));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  uint queries[PADDED(DEPTH) / 16][4];
  UNROLL for (int k = 0; k < PADDED(DEPTH) / 16; k++)
    load_fragment(queries[k], SHARED_ADDRESS(staged + (16 * warp + lane % 16) * (PADDED(DEPTH) / 8 + 1) +
                                             2 * k + lane / 16));

  float highest[2] = {-INFINITY, -INFINITY}, sums[2] = {0, 0};
  float mixed[PADDED(VALUE_DEPTH) / 8][4] = {{0}};
  _Pragma("unroll 1") for (int done = start, side = 0; done < end; done += SPLITS * TILE_KEYS, side ^= 1) {
    const int first = done + split * TILE_KEYS, next = first + SPLITS * TILE_KEYS;
    float masks[TILE_KEYS / 8][4], scores[TILE_KEYS / 8][4] = {{0}};
    UNROLL for (int j = 0; j < TILE_KEYS / 8; j++)
      UNROLL for (int i = 0; i < 4; i++) {
        const int key = first + 8 * j + lane % 4 * 2 + i % 2;
        masks[j][i] = key < KEYS ? mask(b, min(my_row + i / 2 * 8, TIME - 1), h, key) : -INFINITY;
      }
    AWAIT_COPIES(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (next < end) fetch_stage(CONTEXT, own + (side ^ 1) * SPLITS * STAGE_SIZE, b, KEY_HEAD(h), next);
    COMMIT_COPIES;
    if (SPLITS > 1 && first >= end) continue;

    local uint4 *keys = own + side * SPLITS * STAGE_SIZE, *values = keys + KEY_SIZE;
    uint right[4];
    UNROLL for (int k = 0; k < PADDED(DEPTH) / 16; k++)
      UNROLL for (int j = 0; j < TILE_KEYS / 8; j += 2) {
        load_right(right, keys, PIECES(KEY_BY_TIME, DEPTH), KEY_BY_TIME, 8 * j, 16 * k);
        mma(scores[j], queries[k], right[0], right[1]);
        mma(scores[j + 1], queries[k], right[2], right[3]);
      }
    UNROLL for (int r = 0; r < 2; r++) {
      float now = highest[r];
      UNROLL for (int j = 0; j < TILE_KEYS / 8; j++)
        UNROLL for (int i = 2 * r; i < 2 * r + 2; i++)
          now = fmax(now, scores[j][i] = SCORE(scores[j][i]) + masks[j][i]);
      now = across_lanes(now, 4, true);
      const float shift = SHIFT(now), fading = quick_exp(highest[r] - shift);
      highest[r] = now, sums[r] *= fading;
      UNROLL for (int i = 2 * r; i < 2 * r + 2; i++) {
        UNROLL for (int j = 0; j < PADDED(VALUE_DEPTH) / 8; j++) mixed[j][i] *= fading;
        UNROLL for (int j = 0; j < TILE_KEYS / 8; j++)
          sums[r] += scores[j][i] = quick_exp(scores[j][i] - shift);
      }
    }
    UNROLL for (int k = 0; k < TILE_KEYS / 16; k++) {
      const uint2 near = pack_half4(FOUR(scores[2 * k]));
      const uint2 far = pack_half4(FOUR(scores[2 * k + 1]));
      const uint weights[4] = {near.x, near.y, far.x, far.y};
      UNROLL for (int j = 0; j < PADDED(VALUE_DEPTH) / 8; j += 2) {
        load_right(right, values, PIECES(VALUE_BY_TIME, VALUE_DEPTH), !VALUE_BY_TIME, 8 * j, 16 * k);
        mma(mixed[j], weights, right[0], right[1]);
        mma(mixed[j + 1], weights, right[2], right[3]);
      }
    }
  }

  // Each row of each team leaves its sums in local memory, and then its highest score and weight.
#define VECTORS (PADDED(VALUE_DEPTH) / 4)
#define LEFT(split, row) ((local float4 *)memory + ((split) * GROUP_ROWS + (row)) * (VECTORS + 2))
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int r = 0; r < 2; r++) {
    local float2 *to = (local float2 *)LEFT(split, 16 * warp + 8 * r + lane / 4);
    UNROLL for (int j = 0; j < VECTORS / 2; j++)
      to[4 * j + lane % 4] = (float2)(mixed[j][2 * r], mixed[j][2 * r + 1]);
    const float sum = across_lanes(sums[r], 4, false);
    if (lane % 4 == 0) to[2 * VECTORS] = (float2)(highest[r], sum);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  _Pragma("unroll 2") for (uint i = thread; i < GROUP_ROWS * VECTORS; i += THREADS) {
    const int row = i / VECTORS, v = i % VECTORS;
    float top = -INFINITY, sum = 0;
    float4 all = 0;
    UNROLL for (int part = 0; part < SPLITS; part++) top = fmax(top, LEFT(part, row)[VECTORS].x);
    UNROLL for (int part = 0; part < SPLITS; part++) {
      const float2 left = LEFT(part, row)[VECTORS].lo;
      const float weight = SPLITS > 1 ? quick_exp(left.x - SHIFT(top)) : 1;
      sum += weight * left.y, all += weight * LEFT(part, row)[v];
    }
    if (t + row < TIME && 4 * v < VALUE_DEPTH) store(at(b, t + row, h), 4 * v, all * native_recip(sum));
  }
}
