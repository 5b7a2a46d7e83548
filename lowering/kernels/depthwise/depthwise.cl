// A thread takes one strip of one channel vector. On a CPU it takes a span of whole pixels.
KERNEL_BODY {
  const uint id = get_global_id(0), spans = (DST_W + SPAN - 1) / SPAN;
  if (id >= DST_B * DST_H * spans * SLICE_THREADS) return;
  Place first = place_of(id / SLICE_THREADS, DST_H, spans);
  first.x *= SPAN;
#ifdef LAST_STRIP
  convolve_span(CONTEXT, first);
#else
  FOR_MY_CHANNELS(id, DST_C, LANES, strip(CONTEXT, first, c, true));
#endif
}
