// A thread sums TILE_ROWS pixels by TILE_SLICES channel vectors in registers, with no local memory.
// The threads of a group take neighbouring pixels, so they all read the same weights.
#define SLICES ((DEPTH + 3) / 4)

KERNEL_BODY {
  const uint tile = get_group_id(0) % CHANNEL_TILES;
  const uint first = get_group_id(0) / CHANNEL_TILES * THREADS * TILE_ROWS + get_local_id(0);
  if (first >= ROWS) return;

  Place origins[TILE_ROWS];
  real sums[TILE_ROWS][TILE_SLICES];
  UNROLL for (int r = 0; r < TILE_ROWS; r++) {
    origins[r] = row_origin(first + r * THREADS);
    UNROLL for (int s = 0; s < TILE_SLICES; s++) sums[r][s] = to_real((float4)(0));
  }
  int block = (PHASE * CHANNEL_TILES + tile) * TAPS * SLICES * 4 * TILE_SLICES;
  SUM_LOOP for (int tap = 0; tap < tap_count(PHASE); tap++)
    SUM_LOOP for (int c = 0; c < DEPTH; c += 4, block += 4 * TILE_SLICES)
      UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        const Place p = under_tap(origins[r], tap, PHASE);
        const real v = to_real(readable(p) ? input(p, GROUP * DEPTH + c) : (float4)(0));
        UNROLL for (int s = 0; s < TILE_SLICES; s++)
          MULTIPLY_ADD(sums[r][s], v, weights, block + s, TILE_SLICES);
      }
  const bool whole = ROWS % (THREADS * TILE_ROWS) == 0 && OUTPUTS % (4 * TILE_SLICES) == 0;
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int s = 0; s < TILE_SLICES; s++)
      STORE_ROW(first + r * THREADS, (tile * TILE_SLICES + s) * 4, from_real(sums[r][s]));
}
