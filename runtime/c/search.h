/* The form of the generated candidates. An export without any has a SEARCH with no plans.

   A plan is the model with one choice of blocks and storage. Each of its rounds is the same
   program with other kernels at some sites. Texts are already JSON. */

/* The launches of one kernel of the graph, and the tensor that the last of them writes. */
struct site {
  size_t program, first_dispatch, end_dispatch;
  size_t memory;
  uint64_t first, pitch; /* In elements of a buffer. */
  size_t element_bytes;
  size_t batch, height, width, channels;
};

struct variant {
  const struct tables *tables;
  const struct site *sites;
};

struct candidate {
  size_t site, layer;
  const char *choice;
  bool is_float;
  double tolerance;
};

struct round {
  struct variant variant;
  size_t candidate_count;
  const struct candidate *candidates; /* In the order of their sites. */
};

struct plan_to_try {
  const char *choice;
  struct variant variant;
  size_t layer_count;
  const char *const *layers;
  size_t round_count;
  const struct round *rounds;
};

struct search {
  const char *version, *target, *by_the_rules;
  const char *model; /* NULL if its plan is known already. */
  double call_tolerance;
  size_t plan_count;
  const struct plan_to_try *plans;
  /* The rest is of the tuning file that the export was made from. The first two are not JSON, and
     are NULL if there was none. */
  const char *device, *driver;
  uint32_t checksum;
  const char *options, *results;
};
