/* Opens a device, and checks that it has what the model needs. */

/* A property of 32 or 64 bits, or the first of a list of sizes. 0 if the device has none. */
static uint64_t device_number(const model_instance *m, cl_device_id id, uint32_t property) {
  union {
    uint32_t narrow;
    uint64_t wide;
    size_t sizes[16];
  } value;
  size_t size = 0;
  if (m->cl.GetDeviceInfo(id, property, sizeof value, &value, &size) != 0) return 0;
  return size == 4 ? value.narrow : size == 8 ? value.wide : value.sizes[0];
}

/* A property of any length, to be freed. A zero byte follows it. NULL if the device has none. */
static void *device_bytes(const model_instance *m, cl_device_id id, uint32_t property,
                          size_t *size) {
  void *bytes = m->cl.GetDeviceInfo(id, property, 0, NULL, size) == 0 ? calloc(*size + 1, 1) : NULL;
  if (bytes) m->cl.GetDeviceInfo(id, property, *size, bytes, NULL);
  return bytes;
}

static bool device_says(const model_instance *m, uint32_t property, const char *words) {
  size_t size;
  char *text = device_bytes(m, m->device.id, property, &size);
  bool found = text && strstr(text, words);
  free(text);
  return found;
}

static bool has_part(const char *text, const char *part) {
  for (; *text; text++)
    if (strncasecmp(text, part, strlen(part)) == 0) return true;
  return false;
}

/* The PoCL that pip brings calls a CPU newer than its LLVM "generic", and then refuses that name.
   It has no setting for it, so we overwrite the name in that one build's device record. */
static void name_unknown_cpu(const model_instance *m) {
  enum { CPU_NAME_OFFSET = 0x280 };
  char version[LONGEST_TEXT] = "";
  m->cl.GetPlatformInfo(m->device.platform, CL_PLATFORM_VERSION, sizeof version - 1, version, NULL);
  if (!strstr(version, "PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6")) return;
  if (!device_says(m, CL_DEVICE_VERSION, "-generic")) return;
  bool has_avx = device_number(m, m->device.id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT) >= 8;
  char *name;
  memcpy(&name, (char *)m->device.id + CPU_NAME_OFFSET, sizeof name);
  if (strcmp(name, "generic") == 0) strcpy(name, has_avx ? "haswell" : "x86-64");
}

/* `text` has room for LONGEST_TEXT bytes. */
static void copy_property(const model_instance *m, cl_device_id id, uint32_t property, char *text) {
  size_t size;
  char *whole = device_bytes(m, id, property, &size);
  snprintf(text, LONGEST_TEXT, "%s", whole ? whole : "");
  free(whole);
}

static struct device describe_device(const model_instance *m, cl_platform_id platform,
                                     cl_device_id id) {
  struct device device = {.platform = platform, .id = id};
  uint64_t type = device_number(m, id, CL_DEVICE_TYPE);
  size_t size;
  char *extensions = device_bytes(m, id, CL_DEVICE_EXTENSIONS, &size);
  copy_property(m, id, CL_DEVICE_NAME, device.own_name);
  copy_property(m, id, CL_DEVICE_VENDOR, device.vendor);
  copy_property(m, id, CL_DRIVER_VERSION, device.version);
  m->cl.GetPlatformInfo(platform, CL_PLATFORM_NAME, LONGEST_TEXT - 1, device.driver, NULL);
  device.is_gpu = type & CL_DEVICE_TYPE_GPU;
  device.is_cpu = (type & CL_DEVICE_TYPE_CPU) && !device.is_gpu;
  device.is_pocl = strstr(device.driver, POCL);
  device.is_nvidia =
      !device.is_pocl && extensions && strstr(extensions, "cl_nv_device_attribute_query");
  const char *kind = device.is_gpu ? "GPU" : device.is_cpu ? "CPU" : "accelerator";
  append_to(device.name, sizeof device.name, "%.128s (%s, %.128s %.200s)", device.own_name, kind,
            device.driver, device.version);
  free(extensions);
  return device;
}

/* The version of OpenCL C in which the device has sub-group reductions, or NULL. */
static const char *subgroup_language(const model_instance *m) {
  if (device_says(m, CL_DEVICE_EXTENSIONS, "cl_intel_subgroups")) return "1.2";
  if (device_says(m, CL_DEVICE_VERSION, "OpenCL 3")) {
    size_t size = 0;
    cl_name_version *features = device_bytes(m, m->device.id, CL_DEVICE_OPENCL_C_FEATURES, &size);
    bool found = false;
    for (size_t i = 0; features && i < size / sizeof *features; i++)
      found |= strcmp(features[i].name, "__opencl_c_subgroups") == 0;
    free(features);
    if (found) return "3.0";
  }
  bool is_second = device_says(m, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 2");
  return is_second && device_says(m, CL_DEVICE_EXTENSIONS, "cl_khr_subgroups") ? "2.0" : NULL;
}

#if defined(__x86_64__) && defined(__GNUC__)
#define HOST_HAS(feature) (__builtin_cpu_supports(feature) != 0)
#else
#define HOST_HAS(feature) false
#endif

/* The size of sub-group in which the device has Intel's matrix instruction, or 0. */
static size_t dpas_lanes(const model_instance *m) {
  enum { SUB_GROUP_SIZES_INTEL = 0x4108 };
  if (!device_says(m, CL_DEVICE_EXTENSIONS, "cl_intel_subgroup_matrix_multiply_accumulate"))
    return 0;
  size_t bytes = 0, smallest = 0;
  size_t *sizes = device_bytes(m, m->device.id, SUB_GROUP_SIZES_INTEL, &bytes);
  for (size_t i = 0; sizes && i < bytes / sizeof *sizes; i++)
    if (i == 0 || sizes[i] < smallest) smallest = sizes[i];
  free(sizes);
  return smallest;
}

/* AMD's own drivers name a device by its chip, as in gfx1100. */
static bool is_chip(const model_instance *m, const char *family) {
  return strncmp(m->device.own_name, family, strlen(family)) == 0;
}

/* How much the device has of what a need names; 1 or 0 for a feature. */
static uint64_t amount_of(const model_instance *m, const char *need) {
#define NUMBER(property) device_number(m, m->device.id, CL_DEVICE_##property)
  uint64_t capability = m->device.is_nvidia ? NUMBER(COMPUTE_CAPABILITY_MAJOR_NV) : 0;
  /* An LLVM that takes a CPU for an older one aborts on PoCL's AVX-512 built-ins. */
  bool is_mistaken = m->device.is_pocl && (device_says(m, CL_DEVICE_VERSION, "-znver3") ||
                                           device_says(m, CL_DEVICE_VERSION, "-generic"));
  /* NVIDIA's compiler takes half arithmetic without listing the extension. */
  bool has_half = device_says(m, CL_DEVICE_EXTENSIONS, "cl_khr_fp16") || capability >= 6;
  bool has_slow_halves = capability == 6 && NUMBER(COMPUTE_CAPABILITY_MINOR_NV) == 1;
  bool takes_assembly = m->device.is_pocl && m->device.is_cpu;
  const struct need offers[] = {
      {"images", NUMBER(IMAGE_SUPPORT)},
      {"half", has_half && !has_slow_halves},
      {"ptx", capability >= 8},
      {"hopper", capability == 9 && NUMBER(COMPUTE_CAPABILITY_MINOR_NV) == 0},
      {"wide_vectors", !(is_mistaken && NUMBER(NATIVE_VECTOR_WIDTH_FLOAT) == 16)},
      {"wide_functions", !(is_mistaken && NUMBER(NATIVE_VECTOR_WIDTH_FLOAT) == 16)},
      {"avx2", takes_assembly && HOST_HAS("avx2")},
      {"vnni", takes_assembly && HOST_HAS("avx512vnni")},
      {"subgroups", subgroup_language(m) != NULL},
      {"shuffles", device_says(m, CL_DEVICE_EXTENSIONS, "cl_intel_subgroups") ||
                       device_says(m, CL_DEVICE_EXTENSIONS, "cl_khr_subgroup_shuffle")},
      {"wmma11", is_chip(m, "gfx11")},
      {"wmma12", is_chip(m, "gfx120")},
      {"arm_dot", device_says(m, CL_DEVICE_EXTENSIONS, "cl_arm_integer_dot_product_accumulate_int8")},
      {"qcom_dot", device_says(m, CL_DEVICE_EXTENSIONS, "cl_qcom_dot_product8")},
      {"khr_dot", device_says(m, CL_DEVICE_EXTENSIONS, "cl_khr_integer_dot_product")},
      /* The known answer tells which of these chips have it. */
      {"sdot4", is_chip(m, "gfx9") || is_chip(m, "gfx10")},
      {"sudot4", is_chip(m, "gfx11") || is_chip(m, "gfx120")},
      {"dpas8", dpas_lanes(m) == 8},
      {"dpas16", dpas_lanes(m) == 16},
      {"compute_units", NUMBER(MAX_COMPUTE_UNITS)},
      {"max_threads", smaller(NUMBER(MAX_WORK_GROUP_SIZE), NUMBER(MAX_WORK_ITEM_SIZES))},
      {"local_bytes", NUMBER(LOCAL_MEM_SIZE)},
      {"constant_bytes", NUMBER(MAX_CONSTANT_BUFFER_SIZE)},
      {"image_size", smaller(NUMBER(IMAGE2D_MAX_WIDTH), NUMBER(IMAGE2D_MAX_HEIGHT))},
      {"read_images", NUMBER(MAX_READ_IMAGE_ARGS)},
      {"int64", device_says(m, CL_DEVICE_PROFILE, "FULL_PROFILE") ||
                    device_says(m, CL_DEVICE_EXTENSIONS, "cles_khr_int64")},
  };
#undef NUMBER
  for (size_t i = 0; i < LENGTH(offers); i++)
    if (strcmp(offers[i].name, need) == 0) return offers[i].amount;
  return 0;
}

static bool has_linker(void) {
  const char *folders = getenv("PATH") ? getenv("PATH") : "/usr/bin";
  for (size_t length; *folders; folders += length + (folders[length] != 0)) {
    char path[4096];
    length = strcspn(folders, ":");
    snprintf(path, sizeof path, "%.*s/ld", (int)length, folders);
    if (access(path, X_OK) == 0) return true;
  }
  return false;
}

/* What keeps the device from running any kernel, or NULL. */
static const char *find_obstacle(const model_instance *m) {
  if (!device_number(m, m->device.id, CL_DEVICE_COMPILER_AVAILABLE))
    return "its driver has no compiler";
  if (device_says(m, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.0") ||
      device_says(m, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1"))
    return "OpenCL C 1.2 is needed";
  /* PoCL would abort the whole process at the first kernel. */
  if (m->device.is_pocl && m->device.is_cpu && !has_linker())
    return "PoCL needs the linker `ld` on the PATH. Install binutils";
  return NULL;
}

static model_status check_needs(model_instance *m) {
  size_t missing = 0;
  m->message[0] = 0;
  append_message(m, "%s lacks what this program was compiled for:", m->device.name);
  for (size_t i = 0; i < m->tables->need_count; i++) {
    const struct need *need = &m->tables->needs[i];
    uint64_t amount = amount_of(m, need->name);
    if (amount >= need->amount) continue;
    append_message(m, "%s %s", missing++ ? "," : "", need->name);
    if (need->amount > 1)
      append_message(m, " %" PRIu64 " (it has %" PRIu64 ")", need->amount, amount);
  }
  append_message(m, ". Compile the model for this device");
  return missing ? MODEL_ERROR_NEEDS : MODEL_OK;
}

static model_status open_device(model_instance *m, const struct device *device) {
  int32_t error;
  m->device = *device;
  const char *obstacle = find_obstacle(m);
  if (obstacle) return FAIL(m, MODEL_ERROR_NEEDS, "can't use %s: %s", device->name, obstacle);
  name_unknown_cpu(m);
  const intptr_t properties[] = {CL_CONTEXT_PLATFORM, (intptr_t)m->device.platform, 0};
  m->context = m->cl.CreateContext(properties, 1, &m->device.id, NULL, NULL, &error);
  TRY_CL(m, error);
  m->queue = m->cl.CreateCommandQueue(m->context, m->device.id, 0, &error);
  return from_opencl(m, error);
}

static void close_device(model_instance *m) {
  if (m->queue) m->cl.ReleaseCommandQueue(m->queue);
  if (m->context) m->cl.ReleaseContext(m->context);
  m->queue = NULL;
  m->context = NULL;
}
