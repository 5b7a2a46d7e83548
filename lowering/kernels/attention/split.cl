// A work group attends for one query and head, to at most SPAN keys. It uses no key that the mask
// hides, and no value whose weight is zero. With APPENDS it takes the newest key and value from
// their producers, and one of the groups that share them writes them to the caches.
#define VALUE_ITEMS (VALUE_BY_TIME ? VALUE_DEPTH : VALUE_DEPTH8)
#define PARTS (THREADS > VALUE_ITEMS ? THREADS / VALUE_ITEMS : 1)
#define HAS_WEIGHT(w) ((VALUE_BY_TIME ? total8(w) : (w).s0) != 0)
#define QUERIES (BATCH * TIME * HEADS)
// Where they can shuffle, neighbouring lanes share a key, so that they read whole lines.
#if SHUFFLES && !KEY_BY_TIME
#define TEAM FEWER(DEPTH8 & -DEPTH8, SUBGROUP_SIZE)
#else
#define TEAM 1
#endif

// In local memory: queries, weights8, partial8, parts, newest_weight, newest_key, newest_value.
KERNEL_BODY {
  DECLARE_NORMS;
  local float *weights = (local float *)weights8;
  // The groups of the first keys, which a mask is the last to hide, are spread over the device.
  const int thread = get_local_id(0), split = get_group_id(0) / QUERIES;
  const uint row = get_group_id(0) % QUERIES;
  const int b = row / HEADS / TIME, t = row / HEADS % TIME, h = row % HEADS, g = KEY_HEAD(h);
#if SHARES_VISIBLE
  // The groups share just the keys that show, so the time follows those and not the cache's length.
  const int lowest = visible(b, t, h, 0) / 8 * 8;
  const int span = ((visible(b, t, h, 1) - lowest + SPLITS - 1) / SPLITS + 7) / 8 * 8;
#else
  const int lowest = 0, span = SPAN;
#endif
  const int first = lowest + split * span;

  _Pragma("unroll 4") for (int i = thread; i < span; i += THREADS)
    weights[i] = first + i < KEYS ? mask(b, t, h, first + i) : -INFINITY;
#if APPENDS
  const int key_at = KEY_AT, value_at = VALUE_AT;
#else
  const int key_at = -1, value_at = -1;
#endif
  KeyVector keys[BATCHED];
  VALUE_RUN values[BATCHED];
#if READS_EARLY
  READ_KEYS(0, 0, i < span && key < KEYS)
  READ_VALUES(thread, PART_OF(thread), thread < PARTS * VALUE_ITEMS)
#endif
  AWAIT_INPUTS;

  const uint key_row = b * KEY_HEADS + g;
  FIND_NORMS;
  for (int d = 4 * thread; d < 8 * DEPTH8; d += 4 * THREADS)
    ((local float4 *)queries)[d / 4] = d < DEPTH ? query4(b, t, h, d) : (float4)(0);
  if (thread == 0) *newest_weight = 0;
#if APPENDS
  const bool writes = split == 0 && h % (HEADS / KEY_HEADS) == 0;
  // From the far end, so that these reads and those of the query fall to different threads.
  for (int i = THREADS - 1 - thread; i < 8 * DEPTH8 + VALUE_DEPTH; i += THREADS) {
    const int d = i < 8 * DEPTH8 ? i : i - 8 * DEPTH8;
    if (i < 8 * DEPTH8) {
      const float v = d < DEPTH ? new_key(b, 0, g, d) : 0;
      ((local float *)newest_key)[d] = v;
      if (writes && d < DEPTH) write_key(b, key_at, g, d, v);
    } else {
      newest_value[d] = new_value(b, 0, g, d);
      if (writes) write_value(b, value_at, g, d, newest_value[d]);
    }
  }
#endif
  barrier(CLK_LOCAL_MEM_FENCE);

  float highest = -INFINITY;
  for (int done = 0; done < span; done += BATCHED * THREADS / TEAM) {
    float scores[BATCHED], dots[BATCHED] = {0};
    FOR_MY_KEYS(done) scores[j] = i < span ? weights[i] : -INFINITY;
    _Pragma("unroll 4") for (int piece = 0; piece < DEPTH8 / TEAM; piece++) {
      if (!READS_EARLY || done || piece) READ_KEYS(done, piece, !(scores[j] <= HIDDEN))
      const int v = piece * TEAM + thread % TEAM;
      FOR_MY_KEYS(done)
        dots[j] += total8(queries[v] * (first + i == key_at ? newest_key[v] : KEY_FLOATS(keys[j])));
    }
    FOR_MY_KEYS(done) {
      const float dot = team_sum(parts, dots[j], TEAM);
      if (!(scores[j] <= HIDDEN)) scores[j] += SCORE(dot);
      if (i < span && thread % TEAM == 0) weights[i] = scores[j];
      highest = fmax(highest, scores[j]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  highest = team_max(parts, highest, THREADS);
  float sum = 0;
  for (int i = thread; i < span; i += THREADS) {
    const float weight = exp(weights[i] - SHIFT(highest));
    sum += weight;
    weights[i] = first + i == value_at ? 0 : weight;
    if (first + i == value_at) *newest_weight = weight;
  }
  sum = team_sum(parts, sum, THREADS);
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int item = thread; item < PARTS * VALUE_ITEMS; item += THREADS) {
    const int part = PART_OF(item), d = DEPTH_OF(item);
    float8 mixed = 0;
    for (int done = part; done < VALUE_STEPS; done += BATCHED * PARTS) {
      float8 w[BATCHED];
      FOR_MY_STEPS(done)
        w[j] = i >= VALUE_STEPS ? (float8)(0) : VALUE_BY_TIME ? weights8[i] : (float8)(weights[i]);
      if (!READS_EARLY || item != thread || done != part) READ_VALUES(item, done, HAS_WEIGHT(w[j]))
      FOR_MY_STEPS(done) if (HAS_WEIGHT(w[j])) mixed += w[j] * value_floats(values[j]);
    }
    if (VALUE_BY_TIME && APPENDS && value_at >= first && value_at < first + span)
      for (int key = value_at / 8 * 8 + part; key < value_at / 8 * 8 + 8; key += PARTS)
        if (key < KEYS && key != value_at && weights[key - first] != 0)
          mixed.s0 += weights[key - first] * value1(b, key, g, d);
    if (VALUE_BY_TIME) ((local float *)partial8[part])[d] = total8(mixed);
    else partial8[part][d / 8] = mixed;
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  for (int d = thread; d < VALUE_DEPTH; d += THREADS) {
    float mixed = 0;
    _Pragma("unroll 8") for (int part = 0; part < PARTS; part++)
      mixed += ((local float *)partial8[part])[d];
#if APPENDS
    if (*newest_weight != 0) mixed += *newest_weight * newest_value[d];
#endif
#if SPLITS == 1
    store(at(b, t, h), d, mixed / sum);
#else
    global float *mine = PARTIAL + (row * SPLITS + split) * (VALUE_DEPTH + 2);
    mine[d] = mixed;
    if (d == 0) {
      mine[VALUE_DEPTH] = highest;
      mine[VALUE_DEPTH + 1] = sum;
    }
#endif
  }
}
