// Attention by the instruction mma. A warp takes 16 queries of one head, and keeps their scores,
// their running softmax and their sums in registers, while its split fetches the next tile of keys
// and values. SPLITS sets of WARPS warps share the tiles, and combine their results at the end.
#pragma symbols fetch_stage
#define GROUP_ROWS (16 * WARPS)
#define ROW_GROUPS ((TIME + GROUP_ROWS - 1) / GROUP_ROWS)

#define FETCH_TILE(fetch, to, by_time, depth)                                                  \
  _Pragma("unroll 4") for (uint done = 0; done < LINES(by_time, depth) * RUNS(by_time, depth); \
                           done += SPLIT_THREADS) {                                                \
    const uint i = done + get_local_id(0) % SPLIT_THREADS;                                         \
    const int line = i / RUNS(by_time, depth), run = i % RUNS(by_time, depth);                 \
    if (LINES(by_time, depth) * RUNS(by_time, depth) % SPLIT_THREADS && line >= LINES(by_time, depth)) \
      break;                                                                                   \
    const int key = first + ((by_time) ? 8 * run : line), d = (by_time) ? line : 8 * run;      \
    const bool exists = key < KEYS && d < (depth);                                             \
    fetch(to + line * PITCH(by_time, depth) + run * RUN_PIECES);                               \
  }

INLINE void fetch_stage(CONTEXT_PARAMETERS, local uint4 *to, int b, int h, int first) {
  FETCH_TILE(FETCH_KEY, to, KEY_BY_TIME, DEPTH)
  FETCH_TILE(FETCH_VALUE, to + KEY_SIZE, VALUE_BY_TIME, VALUE_DEPTH)
}

// The emulation multiplies a tile past the end too, which then holds zeros.
#define FETCH_STAGE(to, first) \
  if ((first) < end || EMULATED) fetch_stage(CONTEXT, to, b, KEY_HEAD(h), (first) < end ? (first) : KEYS)

// In local memory: memory.
KERNEL_BODY {
  const int thread = get_local_id(0), lane = thread % SUBGROUP_SIZE, warp = thread / SUBGROUP_SIZE % WARPS;
  const int split = thread / SPLIT_THREADS;
  // Under a causal mask the last queries take longest, so they start first.
  const int t = (ROW_GROUPS - 1 - get_group_id(0) / (BATCH * HEADS)) * GROUP_ROWS;
  const int h = get_group_id(0) % HEADS, b = get_group_id(0) / HEADS % BATCH;
  const int my_row = t + 16 * warp + lane / 4;
  int start = KEYS, end = 0;
  UNROLL for (int i = lane; i < GROUP_ROWS; i += SUBGROUP_SIZE) {
    start = min(start, (int)visible(b, min(t + i, TIME - 1), h, 0));
    end = max(end, (int)visible(b, min(t + i, TIME - 1), h, 1));
  }
  start = subgroup_min(CONTEXT, start);
  end = -subgroup_min(CONTEXT, -end);
  start = max(start, 0) / 8 * 8;
  end = min(end, KEYS);
  local uint4 *own = memory + split * STAGE_SIZE;
  FETCH_STAGE(own, start + split * TILE_KEYS);
  COMMIT_COPIES;

  // The queries pass through the stage that is still free.
  local uint4 *staged = memory + SPLITS * STAGE_SIZE;
  _Pragma("unroll 4") for (int i = thread; i < GROUP_ROWS * PADDED(DEPTH) / 4; i += THREADS) {
    const int row = i / (PADDED(DEPTH) / 4), d = i % (PADDED(DEPTH) / 4) * 4;
    STAGE_QUERY(staged + row * QUERY_PITCH, d,
                d < DEPTH ? query4(b, min(t + row, TIME - 1), h, d) : (float4)(0));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  Queries queries;
  load_queries(CONTEXT, &queries, staged + 16 * warp * QUERY_PITCH);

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
    if (done + SPLITS * TILE_KEYS < end) FETCH_STAGE(own + (side ^ 1) * SPLITS * STAGE_SIZE, next);
    COMMIT_COPIES;
    // The emulation needs every warp to go on, so there a split past the end weighs nothing instead.
    if (SPLITS > 1 && first >= end && !EMULATED) continue;

    local uint4 *keys = own + side * SPLITS * STAGE_SIZE, *values = keys + KEY_SIZE;
    add_scores(CONTEXT, scores, &queries, keys);
    UNROLL for (int r = 0; r < 2; r++) {
      float now = highest[r];
      UNROLL for (int j = 0; j < TILE_KEYS / 8; j++)
        UNROLL for (int i = 2 * r; i < 2 * r + 2; i++)
          now = fmax(now, scores[j][i] = EMULATED && first >= end
                                             ? -INFINITY
                                             : MASKED(SCORE(scores[j][i]), masks[j][i]));
      now = across_lanes(CONTEXT, now, 4, true);
      const float shift = SHIFT(now), fading = exp_flushing(highest[r] - shift);
      highest[r] = now;
      sums[r] *= fading;
      UNROLL for (int i = 2 * r; i < 2 * r + 2; i++) {
        UNROLL for (int j = 0; j < PADDED(VALUE_DEPTH) / 8; j++) mixed[j][i] *= fading;
        UNROLL for (int j = 0; j < TILE_KEYS / 8; j++)
          sums[r] += scores[j][i] = exp_flushing(scores[j][i] - shift);
      }
    }
    add_values(CONTEXT, mixed, scores, values);
  }

  // Each row of each split leaves its sums in local memory, and then its highest score and weight.
#define VECTORS (PADDED(VALUE_DEPTH) / 4)
#define LEFT(split, row) ((local float4 *)memory + ((split) * GROUP_ROWS + (row)) * (VECTORS + 2))
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int r = 0; r < 2; r++) {
    local float2 *to = (local float2 *)LEFT(split, 16 * warp + 8 * r + lane / 4);
    UNROLL for (int j = 0; j < VECTORS / 2; j++)
      to[4 * j + lane % 4] = (float2)(mixed[j][2 * r], mixed[j][2 * r + 1]);
    const float sum = across_lanes(CONTEXT, sums[r], 4, false);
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
      const float weight = SPLITS > 1 ? exp_flushing(left.x - SHIFT(top)) : 1;
      sum += weight * left.y;
      all += weight * LEFT(part, row)[v];
    }
    if (t + row < TIME && 4 * v < VALUE_DEPTH)
      store(at(b, t + row, h), 4 * v,
            WITH_SKIPPED_KEYS(all * fast_reciprocal(sum), b, t + row, h, 4 * v, top, sum, start,
                              END_OF_TILES(start, end)));
  }
}
