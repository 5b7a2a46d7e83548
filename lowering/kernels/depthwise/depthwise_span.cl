#pragma symbols convolve_span
// Convolves SPAN strips of a row from the pixel `first` on, in the channel vectors of thread `id`.
INLINE void convolve_span(CONTEXT_PARAMETERS, Place first, uint id) {
  for (int i = 0; i < SPAN; i++) {
    const Place p = at(first.b, first.y, first.x + i * COLUMNS);
    if (p.x >= DST_W) return;
    // Threads of a GPU would wait for each other's branches, so only a CPU skips the guards.
    const bool interior = THREADS == 1 && p.y >= INTERIOR_TOP && p.y < INTERIOR_BOTTOM &&
                          p.x >= INTERIOR_LEFT && p.x + COLUMNS <= INTERIOR_RIGHT;
    if (interior) {
      FOR_MY_CHANNELS(id, STRIP_C, STRIP_LANES, strip(CONTEXT, p, c, false));
    } else {
      FOR_MY_CHANNELS(id, STRIP_C, STRIP_LANES, strip(CONTEXT, p, c, true));
    }
  }
}
