/* The form of the generated tables. Their rows refer to each other by index. */

typedef model_tensor tensor_row; /* So that the tables are the same under any prefix. */

struct kernel {
  const char *entry, *source;
  bool needs_subgroups, needs_khr_dot, is_for_sm_90a;
};

enum memory_kind { BUFFER, VIEW, FLOAT_IMAGE, HALF_IMAGE, DATA, STATE };

/* A view follows its parent, and the views of one parent are in the order of their offsets. */
struct memory {
  enum memory_kind kind;
  uint64_t bytes;
  size_t parent;
  uint64_t offset;
  size_t width, height;
  uint64_t position; /* Of its contents in model.bin. 0 for none. */
  uint32_t checksum;
  bool is_scaled; /* See scaled.c. */
};

struct dispatch {
  size_t kernel;
  size_t items[3], threads[3];
  size_t argument_count;
  const size_t *arguments;
  size_t scalar_count;
  const int32_t *scalars;
  bool flushes;
  bool is_covered; /* By a join, which does its work unless that turns out not to run here. */
};

enum step_kind { LAUNCH, JOIN, REPEAT, WHILE, IF };

/* The `first` steps after it are its first region, and the `second` after those its second.
   A join is one launch that stands for its region. */
struct step {
  enum step_kind kind;
  size_t dispatch;
  long memory; /* The flag, or the counter of a loop. -1 for none. */
  int32_t count;
  size_t first, second;
};

/* Work that the host does after the download, on two views. */
struct host_step {
  void (*run)(const void *options, const float *first, const float *second, float *results);
  const void *options;
  size_t operands[2];
  size_t floats; /* For its results, and then to work in. */
};

/* Where an output comes from. */
struct origin {
  enum { NOWHERE, FROM_VIEW, FROM_HOST } kind;
  size_t index; /* Of the view or the host step. */
  size_t start; /* Among that step's floats. */
};

/* A tensor that kernels report on in a record of the flags. */
struct watch {
  const char *tensor;
  bool is_sum, is_winograd;
};

struct program {
  model_signature signature;
  const size_t *input_views;
  const struct origin *origins;
  long outputs_buffer; /* -1 for none. */
  size_t dispatch_count; /* The signature's kernels, and then the joins. */
  const struct dispatch *dispatches;
  size_t step_count;
  const struct step *steps;
  size_t host_step_count;
  const struct host_step *host_steps;
  size_t grid_barrier; /* Where the groups of a join wait for each other. */
  size_t flags_view, watch_count;
  const struct watch *watches;
};

/* A feature that the device must have, or the least of an amount. */
struct need {
  const char *name;
  uint64_t amount;
};

/* The whole model for one target. All targets have the same signatures. */
struct tables {
  const char *target;
  size_t keyword_count;
  const char *const *keywords; /* A GPU with one in its vendor or its name is of this target. */
  size_t need_count;
  const struct need *needs;
  size_t kernel_count;
  const struct kernel *kernels;
  size_t memory_count;
  const struct memory *memories;
  size_t program_count;
  const struct program *programs;
};
