// The geometry of an implicit matrix product: which pixels a row reads and writes in a phase.
#pragma symbols taps_along tap_columns tap_count origin_of under_tap destination readable
#define FORWARD 1
#define TRANSPOSED 2
#define BATCHED 3

#if KIND == TRANSPOSED
// Phase (y, x) holds the outputs at (y, x) modulo the stride. Every stride-th tap reaches them.
INLINE int taps_along(int offset, int pad, int window, int stride) {
  return (window - (offset + pad) % stride + stride - 1) / stride;
}
INLINE int tap_columns(uint phase) {
  return taps_along(phase % STRIDE_X, PAD_X, WINDOW_X, STRIDE_X);
}
INLINE int tap_count(uint phase) {
  return taps_along(phase / STRIDE_X, PAD_Y, WINDOW_Y, STRIDE_Y) * tap_columns(phase);
}
INLINE Place origin_of(uint row, uint phase) {
  const Place p = place_of(row, ROW_H, ROW_W);
  return at(p.b, p.y + (phase / STRIDE_X + PAD_Y) / STRIDE_Y,
            p.x + (phase % STRIDE_X + PAD_X) / STRIDE_X);
}
INLINE Place under_tap(Place origin, uint tap, uint phase) {
  const uint columns = WINDOW_X % STRIDE_X ? max(tap_columns(phase), 1) : WINDOW_X / STRIDE_X;
  return at(origin.b, origin.y - tap / columns, origin.x - tap % columns);
}
INLINE Place destination(uint row, uint phase) {
  const Place p = place_of(row, ROW_H, ROW_W);
  return at(p.b, p.y * STRIDE_Y + phase / STRIDE_X, p.x * STRIDE_X + phase % STRIDE_X);
}
#else
INLINE int tap_count(uint phase) { return TAPS; }
INLINE Place destination(uint row, uint phase) {
  return KIND == BATCHED ? at(phase / DST_H, phase % DST_H, row) : place_of(row, DST_H, DST_W);
}
INLINE Place origin_of(uint row, uint phase) {
  const Place p = destination(row, phase);
  if (KIND == BATCHED) return at(SOURCE_MATRIX.b, SOURCE_MATRIX.y, p.x);
  return at(p.b, p.y * STRIDE_Y - PAD_Y, p.x * STRIDE_X - PAD_X);
}
INLINE Place under_tap(Place origin, uint tap, uint phase) {
  if (TAPS == 1) return origin;
  return at(origin.b, origin.y + tap / WINDOW_X * DILATION_Y,
            origin.x + tap % WINDOW_X * DILATION_X);
}
#endif

#ifndef PHASE
#define PHASE (PHASES > 1 ? (uint)get_group_id(2) : 0)
#endif
#define GROUP (KIND == FORWARD ? (int)PHASE : 0)

// Rows past the end repeat the last one, so that reading them needs no guard.
#define row_origin(row) origin_of(min((uint)(row), (uint)ROWS - 1), PHASE)
// What a row reads and writes, from those of an earlier row of the same line: no division needed.
#define origin_after(p, rows) at((p).b, (p).y, (p).x + (rows) * (KIND == TRANSPOSED ? 1 : STRIDE_X))
#define destination_after(p, rows) at((p).b, (p).y, (p).x + (rows) * (KIND == TRANSPOSED ? STRIDE_X : 1))
INLINE bool readable(Place p) { return !PADDED || inside(p, SRC_H, SRC_W); }

// Runs `stores`, which uses STORE_ROW, for a tile that ends before `end_row` and `end_channel`.
// Whole tiles get a copy with no guards, in which the epilogue's reads can all start at once.
#define STORE_TILE(rows, end_row, channels, end_channel, stores)                              \
  if ((ROWS % (rows) == 0 || (end_row) <= ROWS) &&                                            \
      (OUTPUTS % (channels) == 0 || (end_channel) <= OUTPUTS)) {                              \
    const bool whole = true;                                                                  \
    stores;                                                                                   \
  } else {                                                                                    \
    const bool whole = false;                                                                 \
    stores;                                                                                   \
  }

#define OVERHANGS (KIND == TRANSPOSED && (DST_H % STRIDE_Y || DST_W % STRIDE_X))
#define STORE_ROW(row, c, value)                                                              \
  do {                                                                                        \
    const Place to = destination(row, PHASE);                                                 \
    if ((whole || ((row) < ROWS && (c) < OUTPUTS)) && (!OVERHANGS || inside(to, DST_H, DST_W))) \
      store(to, GROUP * OUTPUTS + (c), value);                                                \
  } while (0)
