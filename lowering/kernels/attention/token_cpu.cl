// A work item attends for one query and head, to runs of eight keys. It skips the runs that the
// mask hides. With APPENDS it takes the newest key and value from their producers, and one of the
// items that share them writes them to the caches, at a place that no item reads.
#define RUNS ((KEYS + 7) / 8)
#define AT_ONCE 8  // sums that don't wait for each other
#define FOR_SUMS UNROLL for (int j = 0; j < AT_ONCE; j++)
#define FOR_SHOWN_RUNS(run) ROLLED for (int i = 0, run; i < count && (run = shown[i], true); i++)
// `busy` stands in for the vectors that hold the newest element: its own, or `by_time` its run's.
#define APPEND(name, busy, newest, by_time, depth)                                       \
  ROLLED for (int i = 0, key = newest / 8 * 8; by_time && i < 8; i++, key++)             \
    ROLLED for (int d = 0; d < depth; d++)                                               \
      LANE(busy, 8 * d + i) = key < KEYS && key != newest ? name##1(b, key, g, d) : 0;   \
  ROLLED for (int d = 0; d < (depth + 7) / 8 * 8; d++) {                                 \
    const float v = d < depth ? new_##name(b, 0, g, d) : 0;                              \
    LANE(busy, by_time ? 8 * d + newest % 8 : d) = v;                                    \
    if (d < depth && h % (HEADS / KEY_HEADS) == 0) write_##name(b, newest, g, d, v);     \
  }

// In local memory: queries, weights, mixed, busy_keys, busy_values, shown.
KERNEL_BODY {
  const uint row = get_group_id(0);
  const int b = row / HEADS / TIME, t = row / HEADS % TIME, h = row % HEADS, g = KEY_HEAD(h);
  for (int d = 0; d < 8 * DEPTH8; d += 4)
    ((local float4 *)queries)[d / 4] = d < DEPTH ? query4(b, t, h, d) : (float4)(0);
  for (int key = 0; key < KEYS; key++) LANE(weights, key) = mask(b, t, h, key);
  for (int key = KEYS; key < 8 * RUNS; key++) LANE(weights, key) = -INFINITY;
  int count = 0;
  for (int run = 0; run < RUNS; run++)
    if (!all(weights[run] <= HIDDEN)) shown[count++] = run;
#if APPENDS
  const int key_at = KEY_AT, value_at = VALUE_AT;
  APPEND(key, busy_keys, key_at, KEY_BY_TIME, DEPTH)
  APPEND(value, busy_values, value_at, VALUE_BY_TIME, VALUE_DEPTH)
#else
  const int key_at = -8, value_at = -8;
#endif

  float8 highest = -INFINITY;
  FOR_SHOWN_RUNS(run) {
    float8 sums[AT_ONCE] = {0};
#if KEY_BY_TIME
    ROLLED for (int d = 0; d < DEPTH; d += AT_ONCE)
      FOR_SUMS if (d + j < DEPTH)
        sums[j] += LANE(queries, d + j) *
                   (run == key_at / 8 ? busy_keys[d + j] : key8(b, 8 * run, g, d + j));
    FOR_SUMS if (j > 0) sums[0] += sums[j];
#else
    FOR_SUMS if (8 * run + j == key_at)
      for (int v = 0; v < DEPTH8; v++) sums[j] += queries[v] * busy_keys[v];
    else if (8 * run + j < KEYS)
      _Pragma("unroll 8") for (int v = 0; v < DEPTH8; v++)
        sums[j] += queries[v] * key8(b, 8 * run + j, g, 8 * v);
    // Three rounds of sums of neighbours leave each vector's total in one lane of the first.
    UNROLL for (int n = 4; n > 0; n /= 2)
      UNROLL for (int j = 0; j < n; j++) {
        const float8 left = sums[2 * j], right = sums[2 * j + 1];
        sums[j] = (float8)(left.even, right.even) + (float8)(left.odd, right.odd);
      }
#endif
    weights[run] = weights[run] <= HIDDEN ? weights[run] : weights[run] + SCORE(sums[0]);
    highest = weights[run] > highest ? weights[run] : highest;
  }
  float peak = -INFINITY;
  FOR_SUMS peak = fmax(peak, OWN_LANE(highest, j));
  // Where no key shows, or their scores are as low as a finite fill, the hidden ones have weight.
  if (peak <= WEIGHTLESS_FILL_ABOVE) {
    for (count = 0; count < RUNS; count++) shown[count] = count;
    for (int key = 0; key < KEYS; key++) peak = fmax(peak, LANE(weights, key));
  }
  float8 totals = 0;
  FOR_SHOWN_RUNS(run) totals += weights[run] = exp_float8(weights[run] - SHIFT(peak));

  // A value whose weight is zero may be anything, even NaN.
  const int rounds = VALUE_BY_TIME ? VALUE_DEPTH : VALUE_DEPTH8;
  ROLLED for (int first = 0; first < rounds; first += AT_ONCE) {
    float8 sums[AT_ONCE] = {0};
#if VALUE_BY_TIME
    FOR_SHOWN_RUNS(run) FOR_SUMS if (first + j < rounds) {
      const float8 v =
          run == value_at / 8 ? busy_values[first + j] : value8(b, 8 * run, g, first + j);
      sums[j] = weights[run] != 0.0f ? sums[j] + weights[run] * v : sums[j];
    }
    FOR_SUMS if (first + j < rounds) LANE(mixed, first + j) = total8(sums[j]);
#else
    FOR_SHOWN_RUNS(run) ROLLED for (int key = 8 * run; key < 8 * run + 8; key++)
      if (key < KEYS && LANE(weights, key) != 0)
        FOR_SUMS if (first + j < rounds)
          sums[j] += LANE(weights, key) * (key == value_at ? busy_values[first + j]
                                                           : value8(b, key, g, 8 * (first + j)));
    FOR_SUMS if (first + j < rounds) mixed[first + j] = sums[j];
#endif
  }
  ROLLED for (int d = 0; d < VALUE_DEPTH; d++)
    store(at(b, t, h), d, LANE(mixed, d) / total8(totals));
}
