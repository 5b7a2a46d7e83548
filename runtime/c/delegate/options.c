/* The delegate's options, and the model that they lead to. */

enum option { WEIGHTS, WEIGHTS_OFFSET, CACHE_FOLDER, DEVICE, LIBRARY, TARGET, OPTION_COUNT };

/* The variable serves where an app can give no options, as to LiteRT's accelerators. */
static const struct {
  const char *key, *variable;
} OPTIONS[OPTION_COUNT] = {
    {"weights", "TFLGPU_DELEGATE_WEIGHTS"},
    {"weights_offset", "TFLGPU_DELEGATE_WEIGHTS_OFFSET"},
    {"cache_folder", "TFLGPU_DELEGATE_CACHE_FOLDER"},
    {"device", "TFLGPU_DELEGATE_DEVICE"},
    {"library", "TFLGPU_OPENCL_LIBRARY"},
    {"target", "TFLGPU_DELEGATE_TARGET"},
};

/* An empty value stands for the default. */
struct options {
  char of[OPTION_COUNT][LONGEST_PATH];
  char problem[LONGEST_TEXT];
};

static bool set_option(struct options *options, const char *key, const char *value) {
  size_t index = 0;
  while (index < OPTION_COUNT && strcmp(OPTIONS[index].key, key) != 0) index++;
  if (index == OPTION_COUNT) {
    append_to(options->problem, LONGEST_TEXT, "there is no option '%.64s', only", key);
    for (size_t i = 0; i < OPTION_COUNT; i++)
      append_to(options->problem, LONGEST_TEXT, "%s %s", i ? "," : "", OPTIONS[i].key);
  } else if (strlen(value) >= LONGEST_PATH) {
    append_to(options->problem, LONGEST_TEXT, "the option %s is too long", key);
  } else if (index == WEIGHTS_OFFSET && value[strspn(value, DIGITS)] != 0) {
    append_to(options->problem, LONGEST_TEXT, "%s takes a number, not '%.64s'", key, value);
  } else {
    strcpy(options->of[index], value);
  }
  return !*options->problem;
}

static void find_weights_beside_library(char *path) {
  Dl_info library;
  if (!dladdr(OPTIONS, &library) || !library.dli_fname) library.dli_fname = "";
  const char *slash = strrchr(library.dli_fname, '/');
  int folder_length = slash ? (int)(slash + 1 - library.dli_fname) : 0;
  append_to(path, LONGEST_PATH, "%.*smodel.bin", folder_length, library.dli_fname);
}

static bool read_options(struct options *options, const char *const *keys,
                         const char *const *values, size_t count) {
  for (size_t i = 0; i < OPTION_COUNT; i++) {
    const char *value = getenv(OPTIONS[i].variable);
    if (value && !set_option(options, OPTIONS[i].key, value)) return false;
  }
  for (size_t i = 0; i < count; i++)
    if (!set_option(options, keys[i] ? keys[i] : "", values[i] ? values[i] : "")) return false;
  if (!*options->of[WEIGHTS]) find_weights_beside_library(options->of[WEIGHTS]);
  return true;
}

static model_status create_instance(const struct options *options, model_instance **instance) {
  const model_options chosen = {
      .cache_folder = options->of[CACHE_FOLDER],
      .device = options->of[DEVICE],
      .library = options->of[LIBRARY],
      .target = options->of[TARGET],
  };
  struct weights weights = {
      .name = options->of[WEIGHTS],
      .is_embedded = is_given(options->of[WEIGHTS_OFFSET]),
      .start = strtoull(options->of[WEIGHTS_OFFSET], NULL, 10),
  };
  /* The kernels fix their group size, so PoCL would gain nothing by compiling each twice. */
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", false);
  return create_from_file(&weights, &chosen, instance);
}
