// A thread takes SPAN strips of a row, and every SLICE_THREADS-th channel vector of them.
KERNEL(THREADS) depthwise(PARAMETERS) {
  const uint id = get_global_id(0), spans = (DST_W + COLUMNS * SPAN - 1) / (COLUMNS * SPAN);
  if (id >= DST_B * DST_H * spans * SLICE_THREADS) return;
  const Place first = place_of(id / SLICE_THREADS, DST_H, spans);
  for (int i = 0; i < SPAN; i++) {
    const Place p = at(first.b, first.y, (first.x * SPAN + i) * COLUMNS);
    if (p.x >= DST_W) return;
    // Threads of a GPU would wait for each other's branches, so only a CPU skips the guards.
    const bool interior = THREADS == 1 && p.y >= INTERIOR_TOP && p.y < INTERIOR_BOTTOM &&
                          p.x >= INTERIOR_LEFT && p.x + COLUMNS <= INTERIOR_RIGHT;
    if (interior) {
      FOR_MY_CHANNELS(id, strip(CONTEXT, p, c, false));
    } else {
      FOR_MY_CHANNELS(id, strip(CONTEXT, p, c, true));
    }
  }
}
