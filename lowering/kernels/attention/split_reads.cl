// How a thread of split.cl reads a batch of `keys` or of `values`. They stay as they are stored
// until their use, since converting one would wait for it before the next read starts.
#define BATCHED 5

#if KEY_BY_TIME
#define KEY_LANE(key, d) ((d) < DEPTH ? key1(b, key, g, d) : 0)
#define KEY_LANES(key, d) KEY_LANE(key, d), KEY_LANE(key, d + 1), KEY_LANE(key, d + 2), KEY_LANE(key, d + 3)
#define KeyVector float8
#define KEY_VECTOR(key, d) (float8)(KEY_LANES(key, d), KEY_LANES(key, d + 4))
#define KEY_FLOATS
#else
#define KeyVector KEY_RUN
#define KEY_VECTOR(key, d) key_run(b, key, g, d)
#define KEY_FLOATS key_floats
#endif

// A team shares each key, and takes its vectors one `piece` at a time.
#define FOR_MY_KEYS(done)                                                                      \
  UNROLL for (int j = 0, i = (done) + thread / TEAM; j < BATCHED && j * THREADS / TEAM < SPAN; \
              j++, i += THREADS / TEAM)
#define READ_KEYS(done, piece, is_wanted)                                              \
  FOR_MY_KEYS(done) {                                                                  \
    const int key = first + i, d = 8 * ((piece) * TEAM + thread % TEAM);               \
    keys[j] = (is_wanted) && key != key_at ? KEY_VECTOR(key, d) : (KeyVector)(0);      \
  }

// An item sums one in PARTS of the steps, for a run of eight values.
#define VALUE_STEPS (VALUE_BY_TIME ? span / 8 : span)
#define PART_OF(item) (VALUE_BY_TIME ? (item) % PARTS : (item) / VALUE_ITEMS)
#define DEPTH_OF(item) (VALUE_BY_TIME ? (item) / PARTS : (item) % VALUE_ITEMS * 8)
#define FOR_MY_STEPS(done) UNROLL for (int j = 0, i = (done); j < BATCHED; j++, i += PARTS)
// The run that is being written is left to the end.
#define READ_VALUES(item, done, is_wanted)                                                \
  FOR_MY_STEPS(done) {                                                                    \
    const int key = first + (VALUE_BY_TIME ? 8 * i : i);                                  \
    const bool is_busy = APPENDS && key == (VALUE_BY_TIME ? value_at / 8 * 8 : value_at); \
    const bool exists = i < VALUE_STEPS && key < KEYS && !is_busy;                        \
    values[j] = exists && (is_wanted) ? value_run(b, key, g, DEPTH_OF(item)) : (VALUE_RUN)(0); \
  }
