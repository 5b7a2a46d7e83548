/* The same delegate as the GPU of LiteRT's CompiledModel (litert/c/internal/). */

enum { LITERT_OK = 0, LITERT_RUNTIME_FAILURE = 3, LITERT_WRONG_VERSION = 8, LITERT_GPU = 2 };

/* Within a major version, a table only grows. */
struct litert_header {
  uint16_t size, major, minor, reserved;
};

enum { KNOWN_MAJOR = 1, OLDEST_KNOWN_MINOR = 3 };

struct litert_runtime {
  struct litert_header header;
  void *unused[17];
  int (*wrap_delegate)(struct tflite_delegate *, void (*deleter)(struct tflite_delegate *),
                       void **wrapper);
};

struct litert_accelerator {
  struct litert_header header;
  int (*get_name)(const void *accelerator, const char **name);
  int (*get_version)(const void *accelerator, int version[3]);
  int (*get_hardware_support)(const void *accelerator, int *hardware);
  int (*compiles_just_in_time)(const void *accelerator, bool *answer);
  int (*create_delegate)(struct litert_runtime *, void *environment, const void *accelerator,
                         void *options, void **wrapper);
  void *metrics_functions[2];
  struct { /* All zeros: tensors are in the host's memory. */
    struct litert_header header;
    void *functions[6];
    int tags[2];
    size_t type_count;
    int types[16];
  } buffer_handlers;
};

static int get_name(const void *accelerator, const char **name) {
  (void)accelerator;
  *name = "tflgpu";
  return LITERT_OK;
}

static int get_version(const void *accelerator, int version[3]) {
  (void)accelerator;
  version[0] = 1;
  version[1] = version[2] = 0;
  return LITERT_OK;
}

static int get_hardware_support(const void *accelerator, int *hardware) {
  (void)accelerator;
  *hardware = LITERT_GPU;
  return LITERT_OK;
}

static int compiles_just_in_time(const void *accelerator, bool *answer) {
  (void)accelerator;
  *answer = true;
  return LITERT_OK;
}

static int create_wrapped_delegate(struct litert_runtime *runtime, void *environment,
                                   const void *accelerator, void *options, void **wrapper) {
  const struct litert_header *header = &runtime->header;
  (void)environment;
  (void)accelerator;
  (void)options;
  if (header->major != KNOWN_MAJOR || header->minor < OLDEST_KNOWN_MINOR ||
      header->size < sizeof *runtime) {
    tell("this LiteRT has an interface for accelerators that this library does not know");
    return LITERT_WRONG_VERSION;
  }
  struct tflite_delegate *delegate = tflite_plugin_create_delegate(NULL, NULL, 0, tell);
  if (!delegate) return LITERT_RUNTIME_FAILURE;
  int status = runtime->wrap_delegate(delegate, tflite_plugin_destroy_delegate, wrapper);
  if (status != LITERT_OK) tflite_plugin_destroy_delegate(delegate);
  return status;
}

struct litert_accelerator LiteRtAcceleratorImpl = {
    .header = {.size = sizeof(struct litert_accelerator), .major = KNOWN_MAJOR},
    .get_name = get_name,
    .get_version = get_version,
    .get_hardware_support = get_hardware_support,
    .compiles_just_in_time = compiles_just_in_time,
    .create_delegate = create_wrapped_delegate,
};
