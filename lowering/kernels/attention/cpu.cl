// A work item attends for BLOCKS of ROWS queries of one head, which are the lanes of its vectors,
// so the running softmax never sums across lanes. Keys and values come a tile at a time.
#define ROWS (VECTORS * LANES)
#define AT_ONCE 4  // keys, or elements of the depth, whose sums are in registers together
#define FOR_MY_VECTORS UNROLL for (int v = 0; v < VECTORS; v++)
#define FOR_MY_SUMS UNROLL for (int j = 0; j < AT_ONCE; j++) FOR_MY_VECTORS
#define FOR_MY_BLOCKS \
  ROLLED for (int block = 0, t = first_query; block < BLOCKS && t < TIME; block++, t += ROWS)
#define queries all_queries[block]
#define mixed all_mixed[block]
#define highest all_highest[block]
#define totals all_totals[block]

// A tile keeps the order of its tensor's axes, and has zeros past their ends.
#define COPY_TILE(tile, load8, by_time, depth)                                         \
  ROLLED for (int line = 0; line < (by_time ? depth : TILE_KEYS); line++)              \
    UNROLL for (int i = 0; i < (by_time ? TILE_KEYS : depth); i += 8) {                \
      const int key = by_time ? i : line, d = by_time ? line : i;                      \
      *(local float8 *)&IN_TILE(tile, by_time, depth, key, d) =                        \
          first + key < KEYS ? load8(b, first + key, KEY_HEAD(h), d) : (float8)(0);    \
    }
#define IN_TILE(tile, by_time, depth, key, d) \
  LANE(tile, by_time ? (d) * TILE_KEYS + (key) : (key) * ((depth + 7) / 8 * 8) + (d))
// Fills `count` rows of `to`, with a block's queries in the lanes. `read` gives a `type`: the
// elements of one `query` from `i` on.
#define GATHER(to, count, type, read)                                                  \
  ROLLED for (int v = 0; v < VECTORS; v++)                                             \
    ROLLED for (int done = 0; done < count; done += LANES) {                           \
      VECTOR(float) square[LANES];                                                     \
      ROLLED for (int lane = 0; lane < LANES; lane++)                                  \
        for (int i = done; i < done + LANES; i += vec_step(type)) {                    \
          const int query = min(t + v * LANES + lane, TIME - 1);                       \
          ((type *)&square[lane])[(i - done) / vec_step(type)] = read;                 \
        }                                                                              \
      transpose(square);                                                               \
      UNROLL for (int i = 0; i < LANES; i++) to[done + i][v] = square[i];              \
    }
#define MASK(query, key) (first + (key) < KEYS ? mask(b, query, h, first + (key)) : -INFINITY)

// In local memory: all_queries, all_highest, all_mixed, all_totals, scores, keys, values.
KERNEL_BODY {
  // Under a causal mask the last queries take longest, so they go first.
  const int first_query = (ROW_ITEMS - 1 - get_group_id(0) % ROW_ITEMS) * BLOCKS * ROWS;
  const int h = get_group_id(0) / ROW_ITEMS % HEADS, b = get_group_id(0) / ROW_ITEMS / HEADS;

  int starts[BLOCKS], ends[BLOCKS];  // of the tiles in which each block sees a key
  FOR_MY_BLOCKS {
    VISIBLE_KEYS(start, end, b, t, h, ROWS);
    starts[block] = start / TILE_KEYS * TILE_KEYS;
    ends[block] = (end + TILE_KEYS - 1) / TILE_KEYS * TILE_KEYS;
    GATHER(queries, DEPTH, float4, i < DEPTH ? query4(b, query, h, i) : (float4)(0))
    FOR_MY_VECTORS {
      highest[v] = -INFINITY;
      totals[v] = 0;
      for (int d = 0; d < 8 * VALUE_DEPTH8; d++) mixed[d][v] = 0;
    }
  }

  for (int first = 0; first < KEYS; first += TILE_KEYS) {
    const int count = min(TILE_KEYS, KEYS - first);
    bool is_copied = false;
    FOR_MY_BLOCKS {
      if (first < starts[block] || first >= ends[block]) continue;
      if (!is_copied) {
        COPY_TILE(keys, key8, KEY_BY_TIME, DEPTH)
        COPY_TILE(values, value8, VALUE_BY_TIME, VALUE_DEPTH)
        is_copied = true;
      }
      // Most tiles of a mask are the same for every query, and then need no transposing.
      uint differs = MASK_BY_QUERY && count < TILE_KEYS;
      uint by_key[TILE_KEYS] = {0};
      if (MASK_BY_QUERY && !differs)
        ROLLED for (int query = t + 1; query < min(t + ROWS, TIME); query++)
          for (int i = 0; i < TILE_KEYS; i++)
            by_key[i] |= mask(b, query, h, first + i) != mask(b, t, h, first + i);
      for (int i = 0; i < TILE_KEYS; i++) differs |= by_key[i];
      if (differs) GATHER(scores, TILE_KEYS, float, MASK(query, i))

      VECTOR(float) now[VECTORS], shift[VECTORS], fading[VECTORS], sums[AT_ONCE][VECTORS];
      FOR_MY_VECTORS now[v] = highest[v];
      ROLLED for (int key = 0; key < count; key += AT_ONCE) {
        FOR_MY_SUMS sums[j][v] = 0;
        _Pragma("unroll 2") for (int d = 0; d < DEPTH; d++)
          FOR_MY_SUMS sums[j][v] += queries[d][v] * IN_TILE(keys, KEY_BY_TIME, DEPTH, key + j, d);
        FOR_MY_SUMS {
          const VECTOR(float) masks = differs ? scores[key + j][v] : MASK(t, key + j);
          const VECTOR(float) score = MASKED(SCORE(sums[j][v]), masks);
          scores[key + j][v] = score;
          now[v] = score > now[v] ? score : now[v];
        }
      }
      VECTOR(float) total[VECTORS];
      FOR_MY_VECTORS {
        shift[v] = SHIFT(now[v]);
        fading[v] = VECTOR(exp_float)(highest[v] - shift[v]);
        highest[v] = now[v];
        total[v] = totals[v] * fading[v];
      }
      ROLLED for (int key = 0; key < count; key++)
        FOR_MY_VECTORS total[v] += scores[key][v] = VECTOR(exp_float)(scores[key][v] - shift[v]);
      FOR_MY_VECTORS totals[v] = total[v];
      ROLLED for (int d = 0; d < VALUE_DEPTH; d += AT_ONCE) {
        FOR_MY_SUMS sums[j][v] = mixed[d + j][v] * fading[v];
        _Pragma("unroll 2") for (int key = 0; key < count; key++)
          FOR_MY_SUMS
            sums[j][v] += scores[key][v] * IN_TILE(values, VALUE_BY_TIME, VALUE_DEPTH, key, d + j);
        FOR_MY_SUMS mixed[d + j][v] = sums[j][v];
      }
    }
  }

  FOR_MY_BLOCKS {
    FOR_MY_VECTORS for (int d = 0; d < VALUE_DEPTH; d++) mixed[d][v] /= totals[v];
    for (int row = 0; row < min(ROWS, TIME - t); row++)
      for (int d = 0; d < VALUE_DEPTH; d += 4) {
        const float4 mean = (float4)(LANE(mixed[d], row), LANE(mixed[d + 1], row),
                                     LANE(mixed[d + 2], row), LANE(mixed[d + 3], row));
        store(at(b, t + row, h), d,
              WITH_SKIPPED_KEYS(mean, b, t + row, h, d, LANE(highest, row), LANE(totals, row),
                                starts[block], ends[block]));
      }
  }
}
