// Too few outputs to fill a vector: it runs along the depth, and each output is a dot product.
// A work item takes SPAN rows of one line of the image.
#define LINE_ITEMS ((ROW_W + SPAN - 1) / SPAN)
#define STEPS ((DEPTH + LANES - 1) / LANES)

KERNEL_BODY {
  const uint column = get_group_id(0) % LINE_ITEMS * SPAN;
  const uint first_row = get_group_id(0) / LINE_ITEMS * ROW_W + column;
  const Place first_origin = origin_of(first_row, PHASE), first_to = destination(first_row, PHASE);
  const int rows = min((uint)SPAN, ROW_W - column);
  float totals[OUTPUTS][SPAN];
  _Pragma("unroll 1") for (int r = 0; r < rows; r++) {
    floatn sums[OUTPUTS];
    UNROLL for (int o = 0; o < OUTPUTS; o++) sums[o] = 0;
    UNROLL_TAPS for (int tap = 0; tap < TAPS; tap++) {
      const Place p = under_tap(origin_after(first_origin, r), tap, PHASE);
      if (tap >= tap_count(PHASE) || !readable(p)) continue;
      for (int step = 0; step < STEPS; step++) {
        const floatn v = input(p, step * LANES);
        UNROLL for (int o = 0; o < OUTPUTS; o++)
          sums[o] += v * weights(((PHASE * TAPS + tap) * STEPS + step) * OUTPUTS + o);
      }
    }
    UNROLL for (int o = 0; o < OUTPUTS; o++) totals[o][r] = total(sums[o]);
  }
  // In a loop of their own, the compiler can run the fused ops on several rows at once.
  for (int r = 0; r < rows; r++) {
    const Place to = destination_after(first_to, r);
    if (!OVERHANGS || inside(to, DST_H, DST_W))
      UNROLL for (int o = 0; o < OUTPUTS; o++) store(to, o, totals[o][r]);
  }
}
