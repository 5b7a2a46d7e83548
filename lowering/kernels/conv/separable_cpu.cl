// A work item convolves BAND image rows depthwise into local memory, where they stay in the CPU's
// cache, and then multiplies them by all the pointwise weights.
// In local memory: band.
KERNEL_BODY {
  const uint first = get_group_id(0) * BAND, end = min(first + BAND, (uint)(DST_B * DST_H));
  _Pragma("unroll 1") for (uint line = first; line < end; line++)
    convolve_span(CONTEXT, at(line / DST_H, line % DST_H, 0));
  _Pragma("unroll 1") for (int panel = 0; panel < PANELS; panel++)
    _Pragma("unroll 1") for (uint tile = 0; tile < TILES_OF((end - first) * DST_W); tile++)
      multiply_tile(CONTEXT, first * DST_W, end * DST_W, tile, panel);
}
