// A work item attends for BLOCKS of ROWS queries of one head, which are the lanes of its vectors,
// so the running softmax never sums across lanes. Keys and values come a tile at a time.
#define THREADS 1
#define ROWS (VECTORS * LANES)
#define ROW_ITEMS ((TIME + BLOCKS * ROWS - 1) / (BLOCKS * ROWS))
#define AT_ONCE 4  // keys, or elements of the depth, whose sums are in registers together
#define FOR_MY_SUMS \
  UNROLL for (int j = 0; j < AT_ONCE; j++) UNROLL for (int v = 0; v < VECTORS; v++)
#define LANE(vectors, row) ((local float *)(vectors))[row]

#define FOR_MY_BLOCKS                                                                \
  _Pragma("unroll 1") for (int block = 0, t = first_query; block < BLOCKS && t < TIME; \
                           block++, t += ROWS)
#define queries all_queries[block]
#define mixed all_mixed[block]
#define highest all_highest[block]
#define totals all_totals[block]

// In local memory: all_queries, all_highest, all_mixed, all_totals, scores, keys, values.
KERNEL_BODY {
  const int first_query = get_group_id(0) % ROW_ITEMS * BLOCKS * ROWS;
  const int h = get_group_id(0) / ROW_ITEMS % HEADS, b = get_group_id(0) / ROW_ITEMS / HEADS;

  FOR_MY_BLOCKS {
    for (int row = 0; row < ROWS; row++)
      for (int d = 0; d < DEPTH; d += 4) {
        const float4 q = query4(b, min(t + row, TIME - 1), h, d);
        LANE(queries[d], row) = q.x, LANE(queries[d + 1], row) = q.y;
        LANE(queries[d + 2], row) = q.z, LANE(queries[d + 3], row) = q.w;
      }
    UNROLL for (int v = 0; v < VECTORS; v++) {
      highest[v] = -INFINITY, totals[v] = 0;
      for (int d = 0; d < 8 * VALUE_DEPTH8; d++) mixed[d][v] = 0;
    }
  }

  VISIBLE_KEYS(start, end, b, first_query, h, BLOCKS * ROWS);
  for (int first = start / 8 * 8; first < end; first += TILE_KEYS) {
    FOR_TILE(key8, KEY_BY_TIME, DEPTH, b, KEY_HEAD(h), first, TILE_KEYS, keys[key][d] = v)
    FOR_TILE(value8, VALUE_BY_TIME, VALUE_DEPTH, b, KEY_HEAD(h), first, TILE_KEYS,
             values[key][d] = v)
    FOR_MY_BLOCKS {
#define MASK(row) \
  (first + key < KEYS ? mask(b, min(t + (row), TIME - 1), h, first + key) : -INFINITY)
      // Most tiles of a mask are the same for every query, and then need no transposing.
      uint differs = MASK_BY_QUERY && first + TILE_KEYS > KEYS;
      if (MASK_BY_QUERY && !differs)
        _Pragma("unroll 1") for (int row = 1; row < min(ROWS, TIME - t); row++)
          for (int key = first; key < first + TILE_KEYS; key++)
            differs |= mask(b, t + row, h, key) != mask(b, t, h, key);
      if (differs)
        _Pragma("unroll 1") for (int row = 0; row < ROWS; row++)
          for (int key = 0; key < TILE_KEYS; key++) LANE(scores[key], row) = MASK(row);
      else
        for (int key = 0; key < TILE_KEYS; key++)
          UNROLL for (int v = 0; v < VECTORS; v++) scores[key][v] = MASK(0);

      floatn now[VECTORS], fading[VECTORS];
      UNROLL for (int v = 0; v < VECTORS; v++) now[v] = highest[v];
      _Pragma("unroll 1") for (int key = 0; key < TILE_KEYS; key += AT_ONCE) {
        floatn sums[AT_ONCE][VECTORS];
        FOR_MY_SUMS sums[j][v] = 0;
        _Pragma("unroll 2") for (int d = 0; d < DEPTH; d++)
          FOR_MY_SUMS sums[j][v] += queries[d][v] * keys[key + j][d];
        FOR_MY_SUMS {
          const floatn score = MASKED(SCORE(sums[j][v]), scores[key + j][v]);
          scores[key + j][v] = score;
          now[v] = score > now[v] ? score : now[v];
        }
      }
      UNROLL for (int v = 0; v < VECTORS; v++) {
        const floatn shift = now[v] == -INFINITY ? (floatn)(0) : now[v];
        fading[v] = expn(highest[v] - shift);
        floatn total = totals[v] * fading[v];
        _Pragma("unroll 2") for (int key = 0; key < TILE_KEYS; key++)
          total += scores[key][v] = expn(scores[key][v] - shift);
        highest[v] = now[v], totals[v] = total;
      }
      _Pragma("unroll 1") for (int d = 0; d < VALUE_DEPTH; d += AT_ONCE) {
        floatn sums[AT_ONCE][VECTORS];
        FOR_MY_SUMS sums[j][v] = mixed[d + j][v] * fading[v];
        _Pragma("unroll 2") for (int key = 0; key < TILE_KEYS; key++)
          FOR_MY_SUMS sums[j][v] += scores[key][v] * values[key][d + j];
        FOR_MY_SUMS mixed[d + j][v] = sums[j][v];
      }
    }
  }

  FOR_MY_BLOCKS {
    UNROLL for (int v = 0; v < VECTORS; v++) {
      const floatn total = totals[v];
      for (int d = 0; d < VALUE_DEPTH; d++) mixed[d][v] /= total;
    }
    for (int row = 0; row < min(ROWS, TIME - t); row++)
      for (int d = 0; d < VALUE_DEPTH; d += 4) {
        const float4 mean = (float4)(LANE(mixed[d], row), LANE(mixed[d + 1], row),
                                     LANE(mixed[d + 2], row), LANE(mixed[d + 3], row));
        store(at(b, t + row, h), d,
              WITH_SKIPPED_KEYS(mean, b, t + row, h, d, LANE(highest, row), LANE(totals, row),
                                start / 8 * 8, END_OF_TILES(start, end)));
      }
  }
}
