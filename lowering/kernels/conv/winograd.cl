// Either of Winograd's transforms: MATRIX x square x MATRIX transposed, from FROM x FROM values of
// a channel to TO x TO. A thread computes ROWS rows of that, for one tile and one channel vector.
// A zero of the matrix skips its term, so that it spreads no NaN.
#define PIXEL(dy, dx) at(tile.b, tile.y * TILE - PAD_Y + (dy), tile.x * TILE - PAD_X + (dx))
#define TILE_PLACE at(tile.b, 0, tile.y * ACROSS + tile.x)
#define POSITION(y, x) (((y) * (TILE + 2) + (x)) * CHANNELS + c)
#define EXISTS(y, x) inside(PIXEL(y, x), IMAGE_H, IMAGE_W)
#if FROM == TO
#define READ(y, x) (EXISTS(y, x) ? input(PIXEL(y, x), c) : (floatn)(0))
#define WRITE(y, x, value) store(TILE_PLACE, POSITION(y, x), value)
#else
#define READ(y, x) input(TILE_PLACE, POSITION(y, x))
#define WRITE(y, x, value) if (EXISTS(y, x)) store(PIXEL(y, x), c, value)
#endif

KERNEL_BODY {
  const uint id = get_global_id(0), slices = CHANNELS / LANES;
  if (id >= IMAGE_B * DOWN * ACROSS * slices) return;
  const Place tile = place_of(id / slices, DOWN, ACROSS);
  const int c = id % slices * LANES, first = ROWS == TO ? 0 : get_group_id(1) * ROWS;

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
