// A work item attends for one query and head, to runs of eight keys. It skips the runs that the
// mask hides. With APPENDS it takes the newest key and value from their producers, and one of the
// items that share them writes them to the caches, at a place that no item reads.
#define RUNS ((KEYS + 7) / 8)
#define AT_ONCE 8  // sums that don't wait for each other
#define FOR_SUMS UNROLL for (int j = 0; j < AT_ONCE; j++)
#define FOR_SHOWN_RUNS(run) \
  _Pragma("unroll 1") for (int i = 0, run; i < count && (run = shown[i], true); i++)
#define LANE(vectors, i) ((local float *)(vectors))[i]

// In local memory: queries, weights, mixed, busy_keys, busy_values, shown.
KERNEL_BODY {
  const uint row = get_group_id(0);
  const int b = row / HEADS / TIME, t = row / HEADS % TIME, h = row % HEADS, g = KEY_HEAD(h);
  const int8 lanes = (int8)(0, 1, 2, 3, 4, 5, 6, 7);
  for (int d = 0; d < 8 * DEPTH8; d += 4)
    ((local float4 *)queries)[d / 4] = d < DEPTH ? query4(b, t, h, d) : (float4)(0);
  for (int key = 0; key < KEYS; key++) LANE(weights, key) = mask(b, t, h, key);
  for (int key = KEYS; key < 8 * RUNS; key++) LANE(weights, key) = -INFINITY;
  int count = 0;
  for (int run = 0; run < RUNS; run++)
    if (!all(weights[run] <= HIDDEN)) shown[count++] = run;
  // Where all keys are hidden by finite numbers, those alone weigh the values.
  if (count == 0)
    for (; count < RUNS; count++) shown[count] = count;

  float newest_dot = 0;
#if APPENDS
  const int key_at = KEY_AT, value_at = VALUE_AT;
  const bool writes = h % (HEADS / KEY_HEADS) == 0;
  _Pragma("unroll 1") for (int d = 0; d < DEPTH; d++) {
    const float v = new_key(b, 0, g, d);
    newest_dot += LANE(queries, d) * v;
    if (writes) write_key(b, key_at, g, d, v);
  }
#else
  const int key_at = -8, value_at = -8;
#endif
  // Where a vector holds a run, the one that is being written is copied around its newest element.
#define COPY_BUSY_RUN(to, read, depth, newest)                                            \
  _Pragma("unroll 1") for (int i = 0, key = newest / 8 * 8; i < 8; i++, key++)            \
    _Pragma("unroll 1") for (int d = 0; d < depth; d++)                                   \
      LANE(to, 8 * d + i) = key < KEYS && key != newest ? read(b, key, g, d) : 0
  if (APPENDS && KEY_BY_TIME) COPY_BUSY_RUN(busy_keys, key1, DEPTH, key_at);
  if (APPENDS && VALUE_BY_TIME) COPY_BUSY_RUN(busy_values, value1, VALUE_DEPTH, value_at);

  float8 highest = -INFINITY;
  FOR_SHOWN_RUNS(run) {
    float8 sums[AT_ONCE];
    FOR_SUMS sums[j] = 0;
#if KEY_BY_TIME
    _Pragma("unroll 1") for (int d = 0; d < DEPTH; d += AT_ONCE)
      FOR_SUMS if (d + j < DEPTH)
        sums[j] += LANE(queries, d + j) *
                   (run == key_at / 8 ? busy_keys[d + j] : key8(b, 8 * run, g, d + j));
    float8 dots = 0;
    FOR_SUMS dots += sums[j];
#else
    FOR_SUMS if (8 * run + j < KEYS && 8 * run + j != key_at)
      _Pragma("unroll 8") for (int v = 0; v < DEPTH8; v++)
        sums[j] += queries[v] * key8(b, 8 * run + j, g, 8 * v);
    // Three rounds of sums of neighbours leave each vector's total in one lane.
    UNROLL for (int n = 4; n > 0; n /= 2)
      UNROLL for (int j = 0; j < n; j++) {
        const float8 left = sums[2 * j], right = sums[2 * j + 1];
        sums[j] = (float8)(left.even, right.even) + (float8)(left.odd, right.odd);
      }
    float8 dots = sums[0];
#endif
    dots = 8 * run + lanes == key_at ? (float8)(newest_dot) : dots;
    const float8 score = weights[run] <= HIDDEN ? weights[run] : weights[run] + SCORE(dots);
    weights[run] = score, highest = score > highest ? score : highest;
  }
  float peak = -INFINITY;
  FOR_SUMS peak = fmax(peak, highest[j]);
  // Where the scores that show are as low as a finite fill, the hidden keys have weight as well.
  if (WEIGHTLESS_FILL_ABOVE > -INFINITY && peak <= WEIGHTLESS_FILL_ABOVE) {
    for (count = 0; count < RUNS; count++) shown[count] = count;
    for (int key = 0; key < KEYS; key++) peak = fmax(peak, LANE(weights, key));
  }
  float8 totals = 0, newest_weights = 0;
  FOR_SHOWN_RUNS(run) {
    const float8 weight = exp_float8(weights[run] - SHIFT(peak));
    const int8 is_newest = 8 * run + lanes == value_at;
    totals += weight, newest_weights += is_newest ? weight : (float8)(0);
    weights[run] = is_newest ? (float8)(0) : weight;
  }

  // A value whose weight is zero may be anything, even NaN.
  const int rounds = VALUE_BY_TIME ? VALUE_DEPTH : VALUE_DEPTH8;
  _Pragma("unroll 1") for (int first = 0; first < rounds; first += AT_ONCE) {
    float8 sums[AT_ONCE];
    FOR_SUMS sums[j] = 0;
#if VALUE_BY_TIME
    FOR_SHOWN_RUNS(run) FOR_SUMS if (first + j < rounds) {
      const float8 weight = weights[run];
      const float8 v =
          run == value_at / 8 ? busy_values[first + j] : value8(b, 8 * run, g, first + j);
      sums[j] = weight != 0.0f ? sums[j] + weight * v : sums[j];
    }
    FOR_SUMS if (first + j < rounds) LANE(mixed, first + j) = total8(sums[j]);
#else
    FOR_SHOWN_RUNS(run) _Pragma("unroll 1") for (int key = 8 * run; key < 8 * run + 8; key++)
      if (key < KEYS && LANE(weights, key) != 0)
        FOR_SUMS if (first + j < rounds)
          sums[j] += LANE(weights, key) * value8(b, key, g, 8 * (first + j));
    FOR_SUMS if (first + j < rounds) mixed[first + j] = sums[j];
#endif
  }

  const float total = total8(totals), newest_weight = total8(newest_weights);
  _Pragma("unroll 1") for (int d = 0; d < VALUE_DEPTH; d++) {
    float sum = LANE(mixed, d);
#if APPENDS
    const float v = new_value(b, 0, g, d);
    if (newest_weight != 0) sum += newest_weight * v;
    if (writes) write_value(b, value_at, g, d, v);
#endif
    store(at(b, t, h), d, sum / total);
  }
}
