/* What an instance holds, and how a failure reaches the caller. */

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#define DIGITS "0123456789"
#define POCL "Portable Computing Language"

enum { LONGEST_TEXT = 256 };

struct device {
  cl_platform_id platform;
  cl_device_id id;
  char name[512]; /* With its kind and its driver. */
  char own_name[LONGEST_TEXT], vendor[LONGEST_TEXT], driver[LONGEST_TEXT], version[LONGEST_TEXT];
  bool is_gpu, is_cpu, is_pocl, is_nvidia;
};

/* One row of the table of memories, on the device. */
struct allocation {
  cl_mem handle;
  bool is_parent_itself;
  uint64_t bytes, offset; /* They are the table's, unless the device aligns views more widely. */
  void *initial;          /* Of a state that does not start as zeros. */
};

/* Memory of the host that a transfer reads or writes. */
struct staging {
  unsigned char *bytes;
  cl_mem pinned; /* NULL if they are from malloc. */
};

struct launch {
  cl_kernel kernel;
  cl_event event; /* While kernels are timed. */
};

/* Bytes of the outputs buffer. */
struct span {
  uint64_t start, end;
};

/* A view of the outputs buffer that is copied to an input after each run. */
struct binding {
  size_t view;
  struct runner *reader;
  size_t input;
};

/* A program with all that it needs to run. */
struct runner {
  const struct program *program;
  struct launch *launches;
  struct staging *inputs, outputs;
  bool *is_input_kept, *is_output_bound;
  size_t download_count, binding_count;
  struct span *downloads;
  struct binding *bindings;
  float **host_results; /* For each host step. */
  bool has_state;
  bool is_joined;
};

struct model_instance {
  struct opencl cl;
  struct device device;
  cl_context context;
  cl_command_queue queue;
  char *cache_folder;
  struct crc_table crc;
  const struct tables *tables;
  cl_program *built;
  bool has_moved_views;
  struct allocation *memories;
  struct runner *runners;
  size_t queued;        /* Commands since the last wait. */
  unsigned char flag;   /* That of the last loop or branch. */
  double *microseconds; /* While kernels are timed. */
  model_status created;
  bool is_half_changed; /* The state, by a run that failed. */
  char message[4096];
  char warning[2048]; /* The message to give if creating succeeds. */
};

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

static bool is_given(const char *option) { return option && *option; }

static void append_to(char *text, size_t room, const char *format, ...) {
  size_t used = strlen(text);
  va_list values;
  va_start(values, format);
  vsnprintf(text + used, room - used, format, values);
  va_end(values);
}

#define append_message(m, ...) append_to((m)->message, sizeof(m)->message, __VA_ARGS__)

#define FAIL(m, status, ...) ((m)->message[0] = 0, append_message(m, __VA_ARGS__), status)

#define TRY(call)                                                                                  \
  do {                                                                                             \
    model_status tried = (call);                                                                   \
    if (tried != MODEL_OK) return tried;                                                           \
  } while (0)

static model_status from_opencl(model_instance *m, int32_t error) {
  if (error == 0) return MODEL_OK;
  if (CL_OUT_OF_HOST_MEMORY <= error && error <= CL_MEM_OBJECT_ALLOCATION_FAILURE)
    return FAIL(m, MODEL_ERROR_MEMORY,
                "the device ran out of memory or resources (OpenCL error %d). Close other "
                "programs that use it, or use a smaller input or the f16 precision",
                (int)error);
  return FAIL(m, MODEL_ERROR_DEVICE,
              "the device failed with OpenCL error %d. Update its driver, or try another target",
              (int)error);
}

#define TRY_CL(m, call) TRY(from_opencl(m, call))

/* Points `array` at `count` zeroed elements. There is one to spare, so that none is no failure. */
#define TRY_NEW(m, array, count)                                                                   \
  do {                                                                                             \
    (array) = calloc((size_t)(count) + 1, sizeof *(array));                                        \
    if (!(array)) return FAIL(m, MODEL_ERROR_MEMORY, "out of memory");                             \
  } while (0)
