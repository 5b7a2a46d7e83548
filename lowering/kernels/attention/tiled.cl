// A work group attends for GROUP_ROWS queries of one head, to a tile of keys at a time, and keeps a
// running softmax. A team of TEAM threads shares TILE_ROWS queries: each thread scores some of the
// keys, and then sums some of the depth.
#define GROUP_ROWS (THREADS / TEAM * TILE_ROWS)
#define TILE_KEYS (TEAM * MY_KEYS)
#define ROW_GROUPS ((TIME + GROUP_ROWS - 1) / GROUP_ROWS)
#define MY_VECTORS ((2 * VALUE_DEPTH8 + TEAM - 1) / TEAM)
#define FOR_MY_ROWS UNROLL for (int r = 0; r < TILE_ROWS; r++)
#define ROW (r * (THREADS / TEAM) + thread / TEAM)
#define TO_TILE ((local float *)tile[key])[d] = v

// In local memory: queries, tile, weights, parts.
KERNEL_BODY {
  const int thread = get_local_id(0), member = thread % TEAM;
  const int t = get_group_id(0) % ROW_GROUPS * GROUP_ROWS;
  const int h = get_group_id(0) / ROW_GROUPS % HEADS, b = get_group_id(0) / ROW_GROUPS / HEADS;

  for (int i = thread; i < GROUP_ROWS * 2 * DEPTH8; i += THREADS) {
    const int row = i / (2 * DEPTH8), d = i % (2 * DEPTH8) * 4;
    queries[row][d / 4] = d < DEPTH ? query4(b, min(t + row, TIME - 1), h, d) : (float4)(0);
  }
  float highest[TILE_ROWS], sums[TILE_ROWS];
  float4 mixed[TILE_ROWS][MY_VECTORS];
  FOR_MY_ROWS {
    highest[r] = -INFINITY;
    sums[r] = 0;
    UNROLL for (int v = 0; v < MY_VECTORS; v++) mixed[r][v] = 0;
  }

  VISIBLE_KEYS(start, end, b, t, h, GROUP_ROWS);
  for (int first = start / 8 * 8; first < end; first += TILE_KEYS) {
    FOR_TILE(key8, KEY_BY_TIME, DEPTH, b, KEY_HEAD(h), first, TILE_KEYS, TO_TILE)
    barrier(CLK_LOCAL_MEM_FENCE);
    float scores[TILE_ROWS][MY_KEYS] = {{0}};
    _Pragma("unroll 4") for (int v = 0; v < (DEPTH + 3) / 4; v++)
      UNROLL for (int j = 0; j < MY_KEYS; j++) {
        const float4 k = tile[j * TEAM + member][v];
        FOR_MY_ROWS {
          const float4 q = queries[ROW][v];
          scores[r][j] = scores[r][j] + q.x * k.x + q.y * k.y + q.z * k.z + q.w * k.w;
        }
      }
    FOR_MY_ROWS {
      float mine = -INFINITY;
      UNROLL for (int j = 0; j < MY_KEYS; j++) {
        const int key = first + j * TEAM + member;
        if (key < KEYS) {
          const float m = mask(b, min(t + ROW, TIME - 1), h, key);
          scores[r][j] = MASKED(SCORE(scores[r][j]), m);
        } else {
          scores[r][j] = -INFINITY;
        }
        mine = fmax(mine, scores[r][j]);
      }
      ((local float *)parts[ROW])[member] = mine;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    FOR_TILE(value8, VALUE_BY_TIME, VALUE_DEPTH, b, KEY_HEAD(h), first, TILE_KEYS, TO_TILE)
    FOR_MY_ROWS {
      float4 all = highest[r];
      UNROLL for (int i = 0; i < TEAM / 4; i++) all = fmax(all, parts[ROW][i]);
      const float now = fmax(fmax(all.x, all.y), fmax(all.z, all.w));
      const float fading = exp(highest[r] - SHIFT(now));
      highest[r] = now;
      sums[r] *= fading;
      UNROLL for (int v = 0; v < MY_VECTORS; v++) mixed[r][v] *= fading;
      UNROLL for (int j = 0; j < MY_KEYS; j++) {
        const float weight = exp(scores[r][j] - SHIFT(now));
        sums[r] += weight;
        ((local float *)weights[ROW])[j * TEAM + member] = weight;
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    _Pragma("unroll 4") for (int key = 0; key < TILE_KEYS; key += 4)
      UNROLL for (int v = 0; v < MY_VECTORS; v++) {
        const int i = min(v * TEAM + member, 2 * VALUE_DEPTH8 - 1);
        FOR_MY_ROWS {
          const float4 w = weights[ROW][key / 4];
          mixed[r][v] = mixed[r][v] + w.x * tile[key][i] + w.y * tile[key + 1][i] +
                        w.z * tile[key + 2][i] + w.w * tile[key + 3][i];
        }
      }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  FOR_MY_ROWS ((local float *)parts[ROW])[member] = sums[r];
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_ROWS {
    float4 all = 0;
    UNROLL for (int i = 0; i < TEAM / 4; i++) all += parts[ROW][i];
    const float sum = (all.x + all.y) + (all.z + all.w), share = 1 / sum;
    UNROLL for (int v = 0; v < MY_VECTORS; v++) {
      const int d = 4 * (v * TEAM + member);
      if (t + ROW < TIME && d < VALUE_DEPTH)
        store(at(b, t + ROW, h), d,
              WITH_SKIPPED_KEYS(mixed[r][v] * share, b, t + ROW, h, d, highest[r], sum,
                                start / 8 * 8, END_OF_TILES(start, end)));
    }
  }
}
