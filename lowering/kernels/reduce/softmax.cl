// SPLITS threads share each row.
// In local memory: parts.
KERNEL_BODY {
  const uint row = get_global_id(0) / SPLITS;
  const Place p = place_of(row, DST_H, DST_W);
  // Spare threads read nothing, but must still reach the barriers.
  const int first = row < DST_B * DST_H * DST_W ? get_local_id(0) % SPLITS : DST_C;

  float highest = -INFINITY, sum = 0;
  for (int c = first; c < DST_C; c += SPLITS) highest = AT_LEAST(highest, input(p, c));
  highest = team_max(parts, highest, SPLITS);
  for (int c = first; c < DST_C; c += SPLITS) sum += exp(input(p, c) - highest);
  const float scale = 1.0f / team_sum(parts, sum, SPLITS);
  for (int c = first; c < DST_C; c += SPLITS) store(p, c, exp(input(p, c) - highest) * scale);
}
