// A thread sums TILE_ROWS pixels by SLICES channel vectors in registers, with no local memory.
// The threads of a group take neighbouring pixels, so they all read the same weights.
// Four inputs by four outputs are a BLOCK of vectors of weights.
#if BYTES
#define SUM int4
#define BLOCK 1
#define TOTAL(r, s) (sums[r][s] - offsets[r].x)
#else
#define SUM real
#define BLOCK 4
#define TOTAL(r, s) from_real(sums[r][s])
#endif

KERNEL_BODY {
  const uint tile = get_group_id(0) % CHANNEL_TILES;
  const uint first = get_group_id(0) / CHANNEL_TILES * THREADS * TILE_ROWS + get_local_id(0);
  if (first >= ROWS) return;

  Place origins[TILE_ROWS];
  SUM sums[TILE_ROWS][SLICES];
  int4 offsets[TILE_ROWS];
  UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    origins[r] = row_origin(first + r * THREADS);
    UNROLL for (int s = 0; s < SLICES; s++) sums[r][s] = (SUM)(0);
    offsets[r] = 0;
  }
  int block = (PHASE * CHANNEL_TILES + tile) * TAPS * ((DEPTH + 3) / 4) * BLOCK * SLICES;
  SUM_LOOP for (int tap = 0; tap < tap_count(PHASE); tap++)
    SUM_LOOP for (int c = 0; c < DEPTH; c += 4, block += BLOCK * SLICES)
      UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        const Place p = under_tap(origins[r], tap, PHASE);
#if BYTES
        const int word = (readable(p) ? input(p, GROUP * DEPTH + c) : PADDING_WORD) ^ INPUT_FLIP;
        UNROLL for (int s = 0; s < SLICES; s++)
          sums[r][s] = add_dots(sums[r][s], word, weights(block + s));
        if (WEIGHTS_ZERO) offsets[r] = add_dots(offsets[r], word, (int4)(WEIGHTS_ZERO));
#else
        const real v = to_real(readable(p) ? input(p, GROUP * DEPTH + c) : (float4)(0));
        UNROLL for (int s = 0; s < SLICES; s++)
          MULTIPLY_ADD(sums[r][s], v, weights, block + s, SLICES);
#endif
      }
  const bool whole = ROWS % (THREADS * TILE_ROWS) == 0 && OUTPUTS % (4 * SLICES) == 0;
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int s = 0; s < SLICES; s++)
      STORE_ROW(first + r * THREADS, (tile * SLICES + s) * 4, TOTAL(r, s));
}
