/* Chooses the best device that passes its self-test, by the rules of runtime/drivers/ranking.py. */

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 32 };

enum device_kind { EMULATOR, ACCELERATOR, CPU, INTEGRATED_GPU, DISCRETE_GPU };

static bool has_any_part(const char *text, const char *const *parts) {
  for (; *parts; parts++)
    if (has_part(text, *parts)) return true;
  return false;
}

static enum device_kind kind_of(const model_instance *m, const struct device *device) {
  static const char *const emulators[] = {"llvmpipe", "softpipe",  "swiftshader", "basic render",
                                          "oclgrind", "emulation", NULL};
  if (has_any_part(device->own_name, emulators)) return EMULATOR;
  if (!device->is_gpu) return device->is_cpu ? CPU : ACCELERATOR;
  bool shares_memory = device_number(m, device->id, CL_DEVICE_HOST_UNIFIED_MEMORY);
  return shares_memory ? INTEGRATED_GPU : DISCRETE_GPU;
}

/* A compute unit is a whole multiprocessor to some, and one vector unit to Intel. */
static double lanes_per_unit(const struct device *device) {
  static const struct {
    const char *maker;
    double lanes;
  } known[] = {{"nvidia", 128}, {"apple", 128}, {"advanced micro", 96}, {"amd", 96}, {"intel", 8}};
  const double usual_lanes = 32;
  for (size_t i = 0; i < LENGTH(known); i++)
    if (has_part(device->vendor, known[i].maker) || has_part(device->own_name, known[i].maker))
      return known[i].lanes;
  return usual_lanes;
}

static double speed_of(const model_instance *m, const struct device *device) {
  /* These are not the work of the device's own vendor, and may count twice as many units. */
  static const char *const layers[] = {"rusticl", "clover", "clvk", "openclon12", POCL, NULL};
  const double layer_share = 0.4;
  double share = has_any_part(device->driver, layers) ? layer_share : 1;
  /* All of a machine's CPU devices are one processor, whatever their drivers make of it. */
  if (kind_of(m, device) == CPU) return share;
  double units = (double)device_number(m, device->id, CL_DEVICE_MAX_COMPUTE_UNITS);
  double clock = (double)device_number(m, device->id, CL_DEVICE_MAX_CLOCK_FREQUENCY);
  return share * units * lanes_per_unit(device) * (clock > 1 ? clock : 1);
}

/* By the numbers in them, from the first on. */
static bool is_later_version(const char *a, const char *b) {
  for (char *rest_a, *rest_b;; a = rest_a, b = rest_b) {
    a += strcspn(a, DIGITS);
    b += strcspn(b, DIGITS);
    if (!*a || !*b) return *a != 0;
    unsigned long long number_a = strtoull(a, &rest_a, 10);
    unsigned long long number_b = strtoull(b, &rest_b, 10);
    if (number_a != number_b) return number_a > number_b;
  }
}

static bool is_better(const model_instance *m, const struct device *a, const struct device *b) {
  if (kind_of(m, a) != kind_of(m, b)) return kind_of(m, a) > kind_of(m, b);
  if (speed_of(m, a) != speed_of(m, b)) return speed_of(m, a) > speed_of(m, b);
  int order = strcmp(a->driver, b->driver);
  return order ? order > 0 : is_later_version(a->version, b->version);
}

static bool is_wanted(const struct device *device, size_t index, const char *wanted) {
  if (!is_given(wanted)) return true;
  if (wanted[strspn(wanted, DIGITS)] == 0) return strtoul(wanted, NULL, 10) == index;
  return has_part(device->name, wanted);
}

/* The best first. */
struct ranking {
  struct device devices[MOST_DEVICES];
  size_t count;
};

static void add_to_ranking(const model_instance *m, struct ranking *ranking,
                           const struct device *device) {
  if (ranking->count == MOST_DEVICES) return;
  size_t place = ranking->count++;
  for (; place > 0 && is_better(m, device, &ranking->devices[place - 1]); place--)
    ranking->devices[place] = ranking->devices[place - 1];
  ranking->devices[place] = *device;
}

static model_status rank_devices(model_instance *m, const char *wanted, struct ranking *ranking) {
  cl_platform_id platforms[MOST_PLATFORMS];
  uint32_t platform_count = 0;
  size_t index = 0;
  TRY_CL(m, m->cl.GetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count));
  m->message[0] = 0;
  append_message(m, "there is no device '%.200s'. The devices are", wanted ? wanted : "");
  for (uint32_t p = 0; p < platform_count && p < MOST_PLATFORMS; p++) {
    cl_device_id ids[MOST_DEVICES];
    uint32_t count = 0;
    if (m->cl.GetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_DEVICES, ids, &count)) continue;
    for (uint32_t d = 0; d < count && d < MOST_DEVICES; d++) {
      if (!device_number(m, ids[d], CL_DEVICE_AVAILABLE)) continue;
      struct device device = describe_device(m, platforms[p], ids[d]);
      append_message(m, "%s %zu: %s", index ? ";" : "", index, device.name);
      if (is_wanted(&device, index++, wanted)) add_to_ranking(m, ranking, &device);
    }
  }
  if (index == 0) return FAIL(m, MODEL_ERROR_NO_DEVICE, "the OpenCL driver offers no device");
  return ranking->count ? MODEL_OK : MODEL_ERROR_NO_DEVICE;
}

/* It becomes `m->device`, and the warning tells of each better one that was passed over. */
static model_status open_best_device(model_instance *m, const struct ranking *ranking,
                                     bool is_named) {
  model_status status = MODEL_OK;
  for (size_t i = 0; i < ranking->count; i++) {
    status = open_device(m, &ranking->devices[i]);
    if (status == MODEL_OK) status = test_device(m);
    if (status == MODEL_OK) return MODEL_OK;
    append_to(m->warning, sizeof m->warning, "%s%s", i ? "; " : "", m->message);
    close_device(m);
  }
  if (!is_named) return FAIL(m, status, "no OpenCL device is fit for use: %s", m->warning);
  append_to(m->warning, sizeof m->warning, ". Results may be wrong");
  return open_device(m, &ranking->devices[0]);
}

static model_status choose_device(model_instance *m, const char *wanted) {
  struct ranking *ranking = calloc(1, sizeof *ranking);
  if (!ranking) return FAIL(m, MODEL_ERROR_MEMORY, "out of memory");
  model_status status = rank_devices(m, wanted, ranking);
  if (status == MODEL_OK) status = open_best_device(m, ranking, is_given(wanted));
  free(ranking);
  return status;
}
