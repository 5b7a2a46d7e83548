// A work group searches one row of the mask. Floats hold these indices exactly.
// In local memory: parts.
KERNEL_BODY {
  const Place p = place_of(get_group_id(0), DST_H, DST_W);
  float from_end = 0, end = 0;
  _Pragma("unroll 4") for (int key = get_local_id(0); key < KEYS; key += THREADS)
    if (IS_SHOWN(mask(p, key))) {
      from_end = fmax(from_end, (float)(KEYS - key));
      end = key + 1;
    }
  from_end = team_max(parts, from_end, THREADS);
  end = team_max(parts, end, THREADS);
  if (get_local_id(0) == 0) {
    store(p, 0, end > 0 ? KEYS - (int)from_end : 0);
    store(p, 1, end > 0 ? (int)end : KEYS);
  }
}
