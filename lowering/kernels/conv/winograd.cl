// Either of Winograd's transforms: MATRIX x square x MATRIX transposed, from FROM x FROM values of
// a channel to TO x TO. A thread computes ROWS rows of that, for one tile and one channel vector.
// A zero of the matrix skips its term, so that it spreads no NaN.
#define PIXEL(dy, dx) at(tile.b, tile.y * TILE - PAD_Y + (dy), tile.x * TILE - PAD_X + (dx))
#define TILE_PLACE at(tile.b, 0, tile.y * ACROSS + tile.x)
#define POSITION(y, x) (((y) * (TILE + 2) + (x)) * IMAGE_C + c)
#define EXISTS(y, x) inside(PIXEL(y, x), IMAGE_H, IMAGE_W)
#if FROM == TO
#define READ(y, x) (EXISTS(y, x) ? input(PIXEL(y, x), c) : (floatn)(0))
#define WRITE(y, x, value) store(TILE_PLACE, POSITION(y, x), value)
#else
#define READ(y, x) input(TILE_PLACE, POSITION(y, x))
#define WRITE(y, x, value) if (EXISTS(y, x)) store(PIXEL(y, x), c, value)
#endif

#pragma symbols size_of watch_row
#if WATCHERS
// The outputs of a tile share their sums, so a huge or infinite input spoils even those whose window
// does not hold it. A watcher computes one row of a tile again, in four channels, and raises a flag
// if an output there is dwarfed by the sums that it came from. An outlier reaches all channels.
INLINE float size_of(float4 v) { return (fabs(v.x) + fabs(v.y)) + (fabs(v.z) + fabs(v.w)); }

INLINE void watch_row(CONTEXT_PARAMETERS, uint id) {
  const Place tile = place_of(id / TILE, DOWN, ACROSS);
  const int row = id % TILE, c = id / TILE % (IMAGE_C / 4) * 4;
  if (id >= IMAGE_B * DOWN * ACROSS * TILE || !EXISTS(row, 0)) return;
  const float matrix[TO][FROM] = MATRIX;
  float factors[FROM];
  UNROLL for (int i = 0; i < FROM; i++) {
    factors[i] = 0;
    UNROLL for (int r = 0; r < TO; r++) factors[i] = r == row ? matrix[r][i] : factors[i];
  }
  float4 outputs[TO];
  UNROLL for (int x = 0; x < TO; x++) outputs[x] = 0;
  UNROLL for (int j = 0; j < FROM; j++) {
    float4 line = 0;
    UNROLL for (int i = 0; i < FROM; i++) line += factors[i] * input4(TILE_PLACE, POSITION(i, j));
    UNROLL for (int x = 0; x < TO; x++) outputs[x] += matrix[x][j] * line;
  }
  // This product holds all inputs but the patch's rim, and each of those shows in an output.
  float sums = size_of(input4(TILE_PLACE, POSITION(1, 1))), least = INFINITY;
  UNROLL for (int x = 0; x < TO; x++) {
    sums += size_of(outputs[x]);
    if (EXISTS(row, x)) least = fmin(least, size_of(outputs[x]) + 4 * FLOOR);
  }
  const float ratio = sums / least;
  if (!(ratio <= BLURRING_RATIO)) RECORD[1] = ALARM;
  if (!(ratio <= RUINOUS_RATIO)) RECORD[0] = ALARM;
}
#endif

KERNEL_BODY {
#if WATCHERS
  // Whole groups ahead of the others watch, so that those do no more than they would.
  if (get_global_id(0) < WATCHERS) {
    if (get_group_id(2) == 0) watch_row(CONTEXT, get_global_id(0));
    return;
  }
#endif
  const uint id = get_global_id(0) - WATCHERS, slices = IMAGE_C / LANES;
  if (id >= IMAGE_B * DOWN * ACROSS * slices) return;
  const Place tile = place_of(id / slices, DOWN, ACROSS);
  const int c = id % slices * LANES, first = ROWS == TO ? 0 : get_group_id(2) * ROWS;

  const float matrix[TO][FROM] = MATRIX;
  floatn lines[ROWS][FROM];
  UNROLL for (int j = 0; j < FROM; j++) {
    UNROLL for (int r = 0; r < ROWS; r++) lines[r][j] = 0;
    UNROLL for (int i = 0; i < FROM; i++) {
      const floatn v = READ(i, j);
      UNROLL for (int r = 0; r < ROWS; r++) {
        const float factor = matrix[first + r][i];
        if (factor != 0) lines[r][j] += factor * v;
      }
    }
  }
  UNROLL for (int r = 0; r < ROWS; r++)
    UNROLL for (int i = 0; i < TO; i++) {
      floatn sum = 0;
      UNROLL for (int j = 0; j < FROM; j++)
        if (matrix[i][j] != 0) sum += matrix[i][j] * lines[r][j];
      WRITE(first + r, i, sum);
    }
}
