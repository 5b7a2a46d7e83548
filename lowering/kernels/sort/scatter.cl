// A thread computes one vector of the result. ORDER lists the updates by the row that they go to,
// and those for one row in their own order, so no two threads meet and every run sums alike.
KERNEL_BODY {
  const uint id = get_global_id(0);
  if (id >= DST_W * SLICES) return;
  const int row = id / SLICES, first = id % SLICES * LANES * SPAN;
  const int start = place_among(ORDER, UPDATES, key_of(row, 0));
  for (int c = first; c < min(first + LANES * SPAN, DST_C); c += LANES) {
    value_t a = input(at(0, 0, row), c);
    for (int i = start; i < UPDATES && value_of(ORDER[i]) == row; i++) {
      const value_t b = update(at(0, 0, index_of(ORDER[i])), c);
      a = COMBINED;
    }
    store(at(0, 0, row), c, a);
  }
}
