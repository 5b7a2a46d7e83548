/* Measures the device with the kernels of runtime/drivers/probe.cl, as probe.py does. */

enum {
  PROBE_VECTORS = 1 << 20,
  PROBE_THREADS = 128,
  PROBE_GROUPS_A_UNIT = 16,
  ENOUGH_NANOSECONDS = 250000,
  MOST_ROUNDS = 1 << 16,
  /* The best counts, since whatever else runs on the device can only slow it. */
  PROBE_REPEATS = 5,
  PROBE_LAUNCHES = 50
};

struct probe {
  cl_program program;
  cl_mem memory, image;
  size_t group;
  char options[2048]; /* The members of a JSON object. */
};

/* The steps to which figures are rounded, so that noise seldom changes a program. A launch depends
   on the host too, and so varies far more. */
static const double THIRD_OF_A_DOUBLING = 1.2599210498948732, DOUBLING = 2;

/* To the nearest power of `ratio`, in two digits. */
static uint64_t rounded_figure(double figure, double ratio) {
  double step = 1;
  uint64_t unit = 1;
  while (step * step * ratio < figure * figure) step *= ratio;
  while (step / (double)unit >= 100) unit *= 10;
  return (uint64_t)(step / (double)unit + 0.5) * unit;
}

/* Those that a work group runs on. Intel's GPUs count their execution units instead. */
static size_t count_units(const model_instance *m) {
  const size_t units_a_subslice = 8;
  size_t count = (size_t)device_number(m, m->device.id, CL_DEVICE_MAX_COMPUTE_UNITS);
  bool is_intel = device_says(m, CL_DEVICE_EXTENSIONS, "cl_intel_subgroups");
  if (!(m->device.is_gpu && is_intel)) return count;
  return count < units_a_subslice ? 1 : count / units_a_subslice;
}

static void add_number(struct probe *probe, const char *name, uint64_t value) {
  append_to(probe->options, sizeof probe->options, ", \"%s\": %" PRIu64, name, value);
}

static int32_t set_probe_arguments(model_instance *m, const struct probe *probe, cl_kernel kernel,
                                   int32_t rounds) {
  int32_t error = m->cl.SetKernelArg(kernel, 0, sizeof probe->memory, &probe->memory);
  if (!error) error = m->cl.SetKernelArg(kernel, 1, sizeof rounds, &rounds);
  if (!error && probe->image) error = m->cl.SetKernelArg(kernel, 2, sizeof(cl_mem), &probe->image);
  return error;
}

static int32_t launch_probe(model_instance *m, const struct probe *probe, cl_kernel kernel,
                            size_t threads, cl_event *event) {
  const size_t group = (size_t)smaller(threads, probe->group);
  return m->cl.EnqueueNDRangeKernel(m->queue, kernel, 1, NULL, &threads, &group, 0, NULL, event);
}

static int32_t time_probe(model_instance *m, const struct probe *probe, cl_kernel kernel,
                          size_t threads, uint64_t *best) {
  *best = UINT64_MAX;
  for (int repeat = 0; repeat < PROBE_REPEATS; repeat++) {
    cl_event event;
    uint64_t nanoseconds = 0;
    int32_t error = launch_probe(m, probe, kernel, threads, &event);
    if (error) return error;
    error = time_between(m, event, event, &nanoseconds);
    m->cl.ReleaseEvent(event);
    if (error) return error;
    *best = smaller(*best, nanoseconds);
  }
  return 0;
}

/* The nanoseconds of one round, in a launch that is long enough to hide its own start. */
static model_status time_round(model_instance *m, const struct probe *probe, const char *entry,
                               size_t threads, double *nanoseconds) {
  int32_t error;
  cl_kernel kernel = m->cl.CreateKernel(probe->program, entry, &error);
  uint64_t best = 0;
  for (int32_t rounds = 4; !error && best < ENOUGH_NANOSECONDS && rounds <= MOST_ROUNDS;
       rounds *= 4) {
    error = set_probe_arguments(m, probe, kernel, rounds);
    if (!error) error = time_probe(m, probe, kernel, threads, &best);
    *nanoseconds = (double)best / rounds;
  }
  if (kernel) m->cl.ReleaseKernel(kernel);
  return from_opencl(m, error);
}

static void add_figure(struct probe *probe, const char *name, double figure) {
  add_number(probe, name, rounded_figure(figure, THIRD_OF_A_DOUBLING));
}

/* For a compute unit and a nanosecond, of what each thread does `amount` of in a round. */
static model_status measure_rate(model_instance *m, const struct probe *probe, const char *entry,
                                 double amount, double *rate) {
  const size_t unit_threads = probe->group * PROBE_GROUPS_A_UNIT;
  double nanoseconds = 0;
  TRY(time_round(m, probe, entry, unit_threads * count_units(m), &nanoseconds));
  *rate = amount * (double)unit_threads / nanoseconds;
  return MODEL_OK;
}

static model_status add_rate(model_instance *m, struct probe *probe, const char *name,
                             const char *entry, double amount) {
  double rate;
  TRY(measure_rate(m, probe, entry, amount, &rate));
  add_figure(probe, name, rate);
  return MODEL_OK;
}

static model_status add_memory_rates(model_instance *m, struct probe *probe) {
  double global, local;
  TRY(measure_rate(m, probe, "global_reads", 4 * 16, &global));
  TRY(measure_rate(m, probe, "local_reads", 8 * 16, &local));
  /* Else it is only global memory, which this small test has found in a cache. */
  bool is_real = device_number(m, m->device.id, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL;
  add_figure(probe, "memory_gbps", global);
  add_figure(probe, "local_gbps", is_real || local < global ? local : global);
  return MODEL_OK;
}

/* One thread's round, in nanoseconds times `scale`. */
static model_status add_delay(model_instance *m, struct probe *probe, const char *name,
                              const char *entry, double scale) {
  double nanoseconds = 0;
  TRY(time_round(m, probe, entry, 1, &nanoseconds));
  add_figure(probe, name, scale * nanoseconds);
  return MODEL_OK;
}

/* In a queue of many, whether the host or the device is the slower. */
static model_status add_launch_time(model_instance *m, struct probe *probe) {
  int32_t error;
  double best = INFINITY;
  cl_kernel kernel = m->cl.CreateKernel(probe->program, "nothing", &error);
  if (!error) error = set_probe_arguments(m, probe, kernel, 0);
  for (int repeat = 0; repeat < PROBE_REPEATS && !error; repeat++) {
    double start = nanoseconds_now();
    for (int i = 0; i < PROBE_LAUNCHES && !error; i++)
      error = launch_probe(m, probe, kernel, probe->group, NULL);
    if (!error) error = m->cl.Finish(m->queue);
    double each = (nanoseconds_now() - start) / PROBE_LAUNCHES;
    if (each < best) best = each;
  }
  if (kernel) m->cl.ReleaseKernel(kernel);
  TRY_CL(m, error);
  add_number(probe, "launch_us", rounded_figure(best / 1000, DOUBLING));
  return MODEL_OK;
}

static model_status add_image_rate(model_instance *m, struct probe *probe) {
  const cl_image_format format = {CL_RGBA, CL_FLOAT};
  const cl_image_desc shape = {.type = CL_MEM_OBJECT_IMAGE2D, .width = 128, .height = 8};
  int32_t error;
  probe->image = m->cl.CreateImage(m->context, CL_MEM_READ_ONLY, &format, &shape, NULL, &error);
  TRY_CL(m, error);
  return add_rate(m, probe, "image_gbps", "image_reads", 8 * 16);
}

/* What the driver reports, under the names of the compiler's options. */
static void add_features(const model_instance *m, struct probe *probe) {
  static const char *const switches[] = {"images", "half",      "ptx",      "hopper",      "avx2",
                                         "vnni",   "subgroups", "shuffles", "wide_vectors"};
  static const char *const amounts[] = {"max_threads", "local_bytes", "constant_bytes",
                                        "image_size", "read_images"};
  uint64_t lanes = device_number(m, m->device.id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  if (!m->device.is_cpu || !amount_of(m, "wide_vectors")) lanes = 8;
  append_to(probe->options, sizeof probe->options, "\"lanes\": %d",
            lanes >= 16 ? 16 : lanes >= 8 ? 8 : 4);
  for (size_t i = 0; i < LENGTH(switches); i++)
    append_to(probe->options, sizeof probe->options, ", \"%s\": %s", switches[i],
              amount_of(m, switches[i]) ? "true" : "false");
  add_number(probe, "compute_units", count_units(m));
  for (size_t i = 0; i < LENGTH(amounts); i++)
    add_number(probe, amounts[i], amount_of(m, amounts[i]));
}

static model_status start_probe(model_instance *m, struct probe *probe) {
  char source[sizeof PROBE_SOURCE + LONGEST_TEXT];
  struct allocation zeros = {.bytes = PROBE_VECTORS * 4 * sizeof(float)};
  int32_t error;
  snprintf(source, sizeof source, "#define VECTORS %d\n#define HALF %d\n#define IMAGES %d\n%s",
           PROBE_VECTORS, amount_of(m, "half") != 0, amount_of(m, "images") != 0, PROBE_SOURCE);
  const struct kernel kernel = {.entry = "of its probe", .source = source};
  TRY(time_commands(m));
  TRY(build_kernel(m, &kernel, &probe->program));
  probe->group = (size_t)smaller(PROBE_THREADS, amount_of(m, "max_threads"));
  probe->memory = zeros.handle =
      m->cl.CreateBuffer(m->context, CL_MEM_READ_WRITE, (size_t)zeros.bytes, NULL, &error);
  TRY_CL(m, error);
  return clear_memory(m, &zeros);
}

static model_status add_figures(model_instance *m, struct probe *probe) {
  TRY(start_probe(m, probe));
  TRY(add_rate(m, probe, "float_gflops", "floats", 2 * 64));
  TRY(add_launch_time(m, probe));
  TRY(add_delay(m, probe, "instruction_ps", "chain", 1000.0 / 16));
  TRY(add_delay(m, probe, "latency_ns", "latency", 1));
  TRY(add_memory_rates(m, probe));
  if (amount_of(m, "half")) TRY(add_rate(m, probe, "half_gflops", "halves", 2 * 64));
  return amount_of(m, "images") ? add_image_rate(m, probe) : MODEL_OK;
}

static model_status probe_device(model_instance *m, const char *path) {
  struct tuning_file file = {.path = path};
  struct probe probe = {.options = "{"};
  if (!holds_only(m, path, 0))
    return FAIL(m, MODEL_ERROR_ARGUMENT, "%s exists, and may hold results. Choose another name",
                path);
  TRY(open_tuning_file(m, &file));
  add_features(m, &probe);
  model_status status = add_figures(m, &probe);
  m->cl.Finish(m->queue);
  if (probe.image) m->cl.ReleaseMemObject(probe.image);
  if (probe.memory) m->cl.ReleaseMemObject(probe.memory);
  if (probe.program) m->cl.ReleaseProgram(probe.program);
  append_to(probe.options, sizeof probe.options, "}");
  write_known(&file, probe.options, "");
  return close_tuning_file(m, &file, status);
}
