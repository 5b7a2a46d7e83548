// A thread walks one chunk of a line along the summed axis. Where a line has several, an earlier
// launch, which ONLY_TOTALS, has left the sum of each.
KERNEL_BODY {
  const uint id = get_global_id(0);
  if (id >= ITEMS) return;
  const uint outer = id / INNER / CHUNKS, chunk = id / INNER % CHUNKS, inner = id % INNER;
  total_t total = 0;
#if CHUNKS > 1 && !ONLY_TOTALS
  for (uint earlier = 0; earlier < chunk; earlier++)
    total += TOTALS[(outer * CHUNKS + earlier) * INNER + inner];
#endif
  for (uint k = chunk * CHUNK; k < min((chunk + 1) * CHUNK, (uint)COUNT); k++) {
    const uint index = (outer * COUNT + k) * INNER + inner;
    const Place p = place_of(index / DST_C, DST_H, DST_W);
    total += input(p, index % DST_C);
#if !ONLY_TOTALS
    store(p, index % DST_C, total);
#endif
  }
#if ONLY_TOTALS
  TOTALS[id] = total;
#endif
}
