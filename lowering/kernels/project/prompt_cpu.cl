// A work item takes ITEM_ROWS rows of the input against a PANEL of outputs, which are the lanes of
// its VECTORS. It unpacks their weights once for all its rows, a SEGMENT of the depth at a time, so
// its inner loop only multiplies and adds, whatever the format.
#pragma symbols unpack
#define PANEL (VECTORS / MATRICES * LANES)
#define FIELDS (32 / BITS)
#define ROW_WORDS (DEPTH / FIELDS)
#define OUTPUT(lane) (OUTPUTS % PANEL ? min(first + (lane), (size_t)OUTPUTS - 1) : first + (lane))
#define FOR_MY_SUMS \
  UNROLL for (int r = 0; r < TILE_ROWS; r++) UNROLL for (int v = 0; v < VECTORS; v++)

// Fills vector `v` of the panel with LANES outputs' weights, from depth `start` up to `end`.
INLINE void unpack(CONTEXT_PARAMETERS, local VECTOR(float) panel[][VECTORS], int v,
                   size_t first_output, uint start, uint end) {
  const int m = v % MATRICES;
  const size_t first = first_output + v / MATRICES * LANES;
  global const uint *values = (global const uint *)VALUES(m);
  VECTOR(float) scale, zero_point, square[LANES];
  ROLLED for (uint k = start; k < end;) {
    // The last square steps back, so as not to read past the rows.
    const uint first_word = min(k / FIELDS, (uint)ROW_WORDS - LANES);
    UNROLL for (int lane = 0; lane < LANES; lane++) {
      global const uint *words = values + OUTPUT(lane) * ROW_WORDS + first_word;
      square[lane] = ((global const Loose *)words)->v;
      FETCH(words + LANES * ROW_WORDS);  // rows are too short to be noticed as a stream
    }
    transpose(square);
    ROLLED for (uint i = k / FIELDS - first_word; i < LANES && k < end; i++, k += FIELDS) {
      if (k % CHUNK == 0)
        UNROLL for (int lane = 0; lane < LANES; lane++) {
          OWN_LANE(scale, lane) = scale_of(CONTEXT, m, BLOCK_OF(OUTPUT(lane), k));
          OWN_LANE(zero_point, lane) = zero_point_of(CONTEXT, m, BLOCK_OF(OUTPUT(lane), k));
        }
      UNROLL for (int field = 0; field < FIELDS; field++) {
        const VECTOR(uint) top = VECTOR(as_uint)(square[i]) << (32 - BITS - BITS * field);
        const VECTOR(int) bits = VECTOR(as_int)(top) >> (32 - BITS);
        panel[k - start + field][v] = (value_of(bits) - zero_point) * scale;
      }
    }
  }
}

// In local memory: panel, totals.
KERNEL_BODY {
  const uint first_row = get_group_id(0) % ROW_ITEMS * ITEM_ROWS;
  const uint first_output = get_group_id(0) / ROW_ITEMS * PANEL;
  const uint rows = min((uint)ITEM_ROWS, ROWS - first_row);
  ROLLED for (int start = 0; start < DEPTH; start += SEGMENT) {
    const int end = min(start + SEGMENT, DEPTH);
    ROLLED for (int v = 0; v < VECTORS; v++)
      unpack(CONTEXT, panel, v, first_output, start, end);
    ROLLED for (uint tile = 0; tile < rows; tile += TILE_ROWS) {
      // The last tile steps back, and sums again some rows that it does not store.
      const int top = min((int)(first_row + tile), ROWS - TILE_ROWS);
      VECTOR(float) sums[TILE_ROWS][VECTORS];
      FOR_MY_SUMS sums[r][v] = start ? totals[tile + r][v] : 0;
      ROLLED for (int k = start; k < end; k++)
        FOR_MY_SUMS sums[r][v] += input(place_of(top + r, DST_H, DST_W), k) * panel[k - start][v];
      FOR_MY_SUMS totals[tile + r][v] = sums[r][v];
      if (end < DEPTH) continue;
      ROLLED for (int r = first_row + tile - top; r < TILE_ROWS; r++)
        UNROLL for (uint c = 0; c < PANEL; c += LANES)
          if (OUTPUTS % PANEL == 0 || first_output + c < OUTPUTS)
            store(place_of(top + r, DST_H, DST_W), first_output + c,
                  ((local STORED_TYPE *)totals[tile + r])[c / LANES]);
    }
  }
}
