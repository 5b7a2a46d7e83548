// Merges every FAN_IN sorted lists of a row into one, and keeps its best KEPT keys. A thread takes
// one key, whose new rank is its own plus the number that beat it in each of the other lists.
KERNEL_BODY {
  const uint id = get_global_id(0);
  if (id >= ROWS * OLD_LISTS * OLD_KEPT) return;
  const int row = id / OLD_KEPT / OLD_LISTS, own = id / OLD_KEPT % OLD_LISTS, list = own / FAN_IN;
  global const Key *lists = OLD + row * OLD_LISTS * OLD_KEPT;
  int rank = id % OLD_KEPT;
  // Only a row's last list may be short.
  if (own == OLD_LISTS - 1 && rank >= LAST_KEPT) return;
  const Key key = lists[own * OLD_KEPT + rank];
  for (int other = list * FAN_IN; other < min((list + 1) * FAN_IN, OLD_LISTS); other++) {
    const int count = other == OLD_LISTS - 1 ? LAST_KEPT : OLD_KEPT;
    if (other != own) rank += place_among(lists + other * OLD_KEPT, count, key);
    if (rank >= KEPT) return;
  }
  put(row, list * KEPT + rank, key);
}
