#pragma symbols across_row
// SPLITS threads share each row.
INLINE float across_row(local float *parts, float mine, bool wants_max) {
#if SPLITS > 1
  const uint thread = get_local_id(0);
  for (uint distance = SPLITS / 2; distance > 0; distance /= 2) {
    parts[thread] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    const float other = parts[thread ^ distance];
    mine = wants_max ? fmax(mine, other) : mine + other;
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#endif
  return mine;
}

// In local memory: parts.
KERNEL_BODY {
  const uint row = get_global_id(0) / SPLITS;
  const Place p = place_of(row, DST_H, DST_W);
  // Spare threads read nothing, but must still reach the barriers.
  const int first = row < DST_B * DST_H * DST_W ? get_local_id(0) % SPLITS : DST_C;

  float highest = -INFINITY, sum = 0;
  for (int c = first; c < DST_C; c += SPLITS) highest = AT_LEAST(highest, input(p, c));
  highest = across_row(parts, highest, true);
  for (int c = first; c < DST_C; c += SPLITS) sum += exp(input(p, c) - highest);
  const float scale = 1.0f / across_row(parts, sum, false);
  for (int c = first; c < DST_C; c += SPLITS) store(p, c, exp(input(p, c) - highest) * scale);
}
