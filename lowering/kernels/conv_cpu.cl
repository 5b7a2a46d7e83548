// A work item sums tiles of TILE_ROWS pixels by TILE_VECTORS wide vectors, filling the registers.
// It takes ITEM_TILES of them down the rows, against ITEM_PANELS panels of weights.
#define ROW_ITEMS ((ROWS + TILE_ROWS * ITEM_TILES - 1) / (TILE_ROWS * ITEM_TILES))

INLINE void multiply_tile(CONTEXT_PARAMETERS, uint first_row, int panel) {
  floatn sums[TILE_ROWS][TILE_VECTORS];
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] = 0;
  Place origins[TILE_ROWS];
  UNROLL for (int r = 0; r < TILE_ROWS; r++) origins[r] = row_origin(first_row + r);

  long step = (PHASE * PANELS + panel) * (TAPS * DEPTH * TILE_VECTORS);
  // Away from the padding, a row of the window is one unbroken run of the input.
  bool is_unbroken = JOINS_TAPS;
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    is_unbroken &= origins[r].x >= 0 && origins[r].x + WINDOW_X <= SRC_W;
  const int run = is_unbroken ? WINDOW_X : 1;
  _Pragma("unroll 1") for (int tap = 0; tap < tap_count(PHASE); tap += run) {
#ifdef INPUT_ADDRESS
    // Padding points at a row of zeros, which keeps guards out of the inner loop.
    global const float *sources[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
      const Place p = under_tap(origins[r], tap, PHASE);
      const int c = GROUP * DEPTH;
      sources[r] = readable(p) ? INPUT_ADDRESS : ZEROS;
    }
#define ELEMENT(r, k) sources[r][k]
#else
#define PIXEL(r) under_tap(origins[r], tap, PHASE)
#define ELEMENT(r, k) (readable(PIXEL(r)) ? input(PIXEL(r), GROUP * DEPTH + k) : 0.0f)
#endif
    _Pragma("unroll 2") for (long k = 0; k < run * DEPTH; k++, step += TILE_VECTORS)
      UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        const float element = ELEMENT(r, k);
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[r][v] += element * weights(step + v);
      }
  }
  const bool whole = ROWS % TILE_ROWS == 0 && OUTPUTS % (LANES * TILE_VECTORS) == 0;
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int v = 0; v < TILE_VECTORS; v++)
      STORE_ROW(first_row + r, (panel * TILE_VECTORS + v) * LANES, sums[r][v]);
}

KERNEL(1) conv_cpu(PARAMETERS) {
  const uint first_tile = get_group_id(0) % ROW_ITEMS * ITEM_TILES;
  const int first_panel = get_group_id(0) / ROW_ITEMS * ITEM_PANELS;
  const uint last_tile = min(first_tile + ITEM_TILES, (uint)(ROWS + TILE_ROWS - 1) / TILE_ROWS);
  const int last_panel = min(first_panel + ITEM_PANELS, PANELS);
  _Pragma("unroll 1") for (int panel = first_panel; panel < last_panel; panel++)
    _Pragma("unroll 1") for (uint tile = first_tile; tile < last_tile; tile++)
      multiply_tile(CONTEXT, tile * TILE_ROWS, panel);
}
