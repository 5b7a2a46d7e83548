// A thread takes SPAN strips of a row, and every SLICE_THREADS-th channel vector of them.
KERNEL_BODY {
  const uint id = get_global_id(0), spans = (DST_W + COLUMNS * SPAN - 1) / (COLUMNS * SPAN);
  if (id >= DST_B * DST_H * spans * SLICE_THREADS) return;
  const Place first = place_of(id / SLICE_THREADS, DST_H, spans);
  convolve_span(CONTEXT, at(first.b, first.y, first.x * SPAN * COLUMNS), id);
}
