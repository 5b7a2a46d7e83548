// A work group finds the best KEPT keys of one chunk of a row, in order. It collects the keys that
// beat the worst one kept so far, and sorts only when its room runs short. That soon becomes rare.
#pragma symbols sort_descending

// A bitonic sort whose comparisons all point the same way, so that `count` may be any number.
INLINE void sort_descending(local Key *keys, int count) {
  for (int size = 2; size < 2 * count; size *= 2)
    for (int gap = size / 2; gap > 0; gap /= 2) {
      for (int pair = get_local_id(0); 2 * pair - (pair & (gap - 1)) < count; pair += THREADS) {
        const int i = 2 * pair - (pair & (gap - 1)), j = i ^ (2 * gap == size ? size - 1 : gap);
        if (j < count) {
          const Key a = keys[i], b = keys[j];
          keys[i] = beats(a, b) ? a : b;
          keys[j] = beats(a, b) ? b : a;
        }
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// In local memory: keys, tally.
KERNEL_BODY {
  const int thread = get_local_id(0), row = get_group_id(0) / LISTS, list = get_group_id(0) % LISTS;
  const int first = list * CHUNK, end = min(first + CHUNK, LENGTH);
#if CHUNK <= CAPACITY
  for (int i = first + thread; i < end; i += THREADS) keys[i - first] = key_of(ranked(row, i), i);
  barrier(CLK_LOCAL_MEM_FENCE);
  sort_descending(keys, end - first);
#else
  if (thread == 0) *tally = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  Key worst = NO_KEY;
  int held = 0, dropped = 0;
  for (int start = first; start < end;) {
    const int stop = min(start + CAPACITY - held, end);
    for (int i = start + thread; i < stop; i += THREADS) {
      const Key key = key_of(ranked(row, i), i);
      if (beats(key, worst)) keys[(THREADS > 1 ? atomic_inc(tally) : (*tally)++) - dropped] = key;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    held = *tally - dropped;
    start = stop;
    // A sort of no keys, since some compilers mishandle a barrier under a condition.
    const bool sorts = start == end || held > (CAPACITY + KEPT) / 2;
    sort_descending(keys, sorts ? held : 0);
    if (sorts && held >= KEPT) {
      worst = keys[KEPT - 1];
      dropped += held - KEPT;
      held = KEPT;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#endif
  for (int rank = thread; rank < min(KEPT, end - first); rank += THREADS) {
    const Key key = keys[rank];
    put(row, list * KEPT + rank, key);
  }
}
