// Tiles that stay IN_LINE, within one line of the image, need no division for each of their rows.
// The last of a line then steps back, and sums again some rows that it does not store.
#pragma symbols store_row multiply_tile
#define LINE_TILES ((ROW_W + TILE_ROWS - 1) / TILE_ROWS)
// An element of the input is one float, or a word of four bytes.
#define ELEMENT_CHANNELS (BYTES ? 4 : 1)
#define STEPS ((DEPTH + ELEMENT_CHANNELS - 1) / ELEMENT_CHANNELS)
#if !BYTES
#define PADDING_WORD 0.0f
#endif
#ifndef DOT_INPUT
#define DOT_INPUT int
#define FLIPPED(word) ((word) ^ INPUT_FLIP)
#endif
#define TILES_OF(rows) \
  (IN_LINE ? (rows) / ROW_W * LINE_TILES : ((rows) + TILE_ROWS - 1) / TILE_ROWS)

INLINE void store_row(CONTEXT_PARAMETERS, uint first_row, uint r, int panel, const SUMS *sums) {
  const Place to = IN_LINE ? destination_after(destination(first_row, PHASE), r)
                           : destination(first_row + r, PHASE);
  if (OVERHANGS && !inside(to, DST_H, DST_W)) return;
  UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
    const int c = (panel * TILE_VECTORS + v) * LANES;
    if (OUTPUTS % (LANES * TILE_VECTORS) == 0 || c < OUTPUTS)
      store(to, GROUP * OUTPUTS + c, sums[v]);
  }
}

// Sums TILE_ROWS pixels by TILE_VECTORS wide vectors, which fill a CPU's registers.
// `tile` counts from `start_row`. Rows from `end_row` on repeat the one before, and are not stored.
INLINE void multiply_tile(CONTEXT_PARAMETERS, uint start_row, uint end_row, uint tile, int panel) {
  const uint column = tile % LINE_TILES * TILE_ROWS;
  const uint repeated = IN_LINE && ROW_W % TILE_ROWS && column + TILE_ROWS > ROW_W
                            ? TILE_ROWS - ROW_W % TILE_ROWS : 0;
  const uint first_row =
      start_row + (IN_LINE ? tile / LINE_TILES * ROW_W + column - repeated : tile * TILE_ROWS);
  SUMS sums[TILE_ROWS][TILE_VECTORS] = {0}, offsets[TILE_ROWS] = {0};
  Place origins[TILE_ROWS];
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    origins[r] = IN_LINE ? origin_after(origin_of(first_row, PHASE), r)
                         : origin_of(min(first_row + r, end_row - 1), PHASE);

  long step = (PHASE * PANELS + panel) * (TAPS * STEPS * TILE_VECTORS);
  // Each tile fetches a part of the next panel, so that its first tile need not wait for memory.
  long ahead = step + TAPS * STEPS * (TILE_VECTORS + tile % TILE_VECTORS);
  // Away from the padding, a row of the window is one unbroken run of the input.
  bool is_unbroken = JOINS_TAPS;
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    is_unbroken &= origins[r].x >= 0 && origins[r].x + WINDOW_X <= SRC_W;
  const int run = is_unbroken ? WINDOW_X : 1;
  _Pragma("unroll 1") for (int tap = 0; tap < tap_count(PHASE); tap += run) {
#ifdef INPUT_ADDRESS
    // Padding points at a row of its own, which keeps guards out of the inner loop.
    INPUT_SPACE const ELEMENT_TYPE *sources[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      const Place p = under_tap(origins[r], tap, PHASE);
      const int c = GROUP * DEPTH;
      sources[r] = (INPUT_SPACE const ELEMENT_TYPE *)INPUT_ADDRESS;
#if PADDED
      if (!readable(p)) sources[r] = PADDING_ROW;
#endif
    }
#define ELEMENT(r, k) sources[r][k]
#else
#define PIXEL(r) under_tap(origins[r], tap, PHASE)
#define ELEMENT(r, k) (readable(PIXEL(r)) ? input(PIXEL(r), GROUP * DEPTH + ELEMENT_CHANNELS * k) : PADDING_WORD)
#endif
    _Pragma("unroll 2") for (long k = 0; k < run * STEPS; k++, step += TILE_VECTORS) {
      if (FETCHES) FETCH(WEIGHTS + LANES * ahead++);
      UNROLL for (int r = 0; r < TILE_ROWS; r++) {
#if BYTES
        const DOT_INPUT word = FLIPPED(ELEMENT(r, k));
        UNROLL for (int v = 0; v < TILE_VECTORS; v++)
          sums[r][v] = add_dots(sums[r][v], word, weights(step + v));
        if (WEIGHTS_ZERO) offsets[r] = add_dots(offsets[r], word, (SUMS)(WEIGHTS_ZERO));
#else
        const float element = ELEMENT(r, k);
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] += element * weights(step + v);
#endif
      }
    }
  }
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] -= offsets[r];
  const uint rows = IN_LINE ? TILE_ROWS : min((uint)TILE_ROWS, end_row - first_row);
#if TAPS * DEPTH < 96
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    if (r >= repeated && r < rows) store_row(CONTEXT, first_row, r, panel, sums[r]);
#else
  // After so long a sum a trip through memory is cheap, and the fused ops are built for one row.
  SUMS done[TILE_ROWS][TILE_VECTORS];
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) done[r][v] = sums[r][v];
  _Pragma("unroll 1") for (uint r = repeated; r < rows; r++)
    store_row(CONTEXT, first_row, r, panel, done[r]);
#endif
}
