/* Builds the kernels, from their cached binaries if there are any, and sets their arguments. */

enum { LONGEST_PATH = 4096 };

/* Drivers may crash on a damaged binary, so this stands before each in its file. */
struct binary_header {
  uint64_t key, size, checksum;
};

/* FNV-1a, of the text and its zero byte. */
static uint64_t hash_text(uint64_t hash, const char *text) {
  do hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001B3);
  while (*text++);
  return hash;
}

/* Of everything that a binary depends on, besides its source and options. */
static uint64_t hash_driver(const model_instance *m) {
  char platform[LONGEST_TEXT] = "", device[LONGEST_TEXT] = "";
  m->cl.GetPlatformInfo(m->device.platform, CL_PLATFORM_VERSION, LONGEST_TEXT - 1, platform, NULL);
  m->cl.GetDeviceInfo(m->device.id, CL_DEVICE_VERSION, LONGEST_TEXT - 1, device, NULL);
  uint64_t hash = hash_text(UINT64_C(0xCBF29CE484222325), m->device.name);
  return hash_text(hash_text(hash, platform), device);
}

static void make_folders(const char *folder) {
  char path[LONGEST_PATH];
  if (snprintf(path, sizeof path, "%s/", folder) >= LONGEST_PATH) return;
  for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    mkdir(path, 0777);
  }
}

/* NULL if the file is missing or damaged, or the driver refuses it. */
static cl_program load_binary(model_instance *m, const char *path, uint64_t key,
                              const char *options) {
  FILE *file = fopen(path, "rb");
  struct binary_header header;
  struct stat facts;
  unsigned char *binary = NULL;
  cl_program program = NULL;
  if (!file) return NULL;
  if (fread(&header, sizeof header, 1, file) == 1 && fstat(fileno(file), &facts) == 0 &&
      header.key == key && header.size == (uint64_t)facts.st_size - sizeof header &&
      (binary = malloc((size_t)header.size)) && fread(binary, (size_t)header.size, 1, file) == 1 &&
      checksum_of(&m->crc, 0, binary, (size_t)header.size) == header.checksum) {
    const unsigned char *binaries = binary;
    size_t size = (size_t)header.size;
    program =
        m->cl.CreateProgramWithBinary(m->context, 1, &m->device.id, &size, &binaries, NULL, NULL);
  }
  if (program && m->cl.BuildProgram(program, 1, &m->device.id, options, NULL, NULL) != 0) {
    m->cl.ReleaseProgram(program);
    program = NULL;
  }
  free(binary);
  fclose(file);
  return program;
}

/* A cache that can't be written only costs time. The draft's name is fixed, so the next start
   takes over that of a killed run. If two writers spoil the file, its checksum shows that. */
static void store_binary(model_instance *m, const char *path, uint64_t key, cl_program program) {
  char temporary[LONGEST_PATH + 64];
  size_t size = 0;
  m->cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  unsigned char *binary = size ? calloc(size, 1) : NULL;
  FILE *file;
  snprintf(temporary, sizeof temporary, "%s.partial", path);
  if (binary &&
      m->cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == 0 &&
      (file = fopen(temporary, "wb"))) {
    struct binary_header header = {key, size, checksum_of(&m->crc, 0, binary, size)};
    bool is_whole = fwrite(&header, sizeof header, 1, file) && fwrite(binary, size, 1, file);
    if (fclose(file) != 0 || !is_whole || rename(temporary, path) != 0) remove(temporary);
  }
  free(binary);
}

static model_status explain_build(model_instance *m, cl_program program, const char *entry) {
  size_t size = 0;
  char *said;
  m->cl.GetProgramBuildInfo(program, m->device.id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  TRY_NEW(m, said, size);
  m->cl.GetProgramBuildInfo(program, m->device.id, CL_PROGRAM_BUILD_LOG, size, said, NULL);
  model_status status = FAIL(m, MODEL_ERROR_BUILD,
                             "%s could not build the kernel %s. Update its driver, or try the "
                             "generic target. Its compiler said:\n%s",
                             m->device.name, entry, said);
  free(said);
  return status;
}

static const char SM_90A_PREFIX[] = "trap; // sm_90a: ";

/* Frees `text`, and gives a copy with `to` for each `from`. NULL stays NULL. */
static char *replaced(char *text, const char *from, const char *to) {
  size_t count = 0;
  for (const char *at = text; at && (at = strstr(at, from)); at += strlen(from)) count++;
  char *copy = text ? malloc(strlen(text) + count * strlen(to) + 1) : NULL, *end = copy;
  for (const char *rest = text, *at = text; copy && at; rest = at ? at + strlen(from) : rest) {
    at = strstr(rest, from);
    size_t kept = at ? (size_t)(at - rest) : strlen(rest);
    end += sprintf(end, "%.*s%s", (int)kept, rest, at ? to : "");
  }
  free(text);
  return copy;
}

/* Releases a built program, and gives it with the lines that it hides for Hopper put in. */
static cl_program for_sm_90a(model_instance *m, cl_program program, int32_t *error) {
  size_t size = 0;
  m->cl.GetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
  char *ptx = calloc(size + 1, 1);
  if (ptx) m->cl.GetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof ptx, &ptx, NULL);
  m->cl.ReleaseProgram(program);
  ptx = replaced(replaced(ptx, SM_90A_PREFIX, ""), ".target sm_90", ".target sm_90a");
  /* Or the assembler may spill registers, to make room for groups that never come. */
  if (ptx && strstr(ptx, ".entry resident("))
    ptx = replaced(ptx, ".reqntid", ".minnctapersm 1 .reqntid");
  const unsigned char *binary = (const unsigned char *)ptx;
  size = ptx ? strlen(ptx) + 1 : 0;
  program =
      m->cl.CreateProgramWithBinary(m->context, 1, &m->device.id, &size, &binary, NULL, error);
  free(ptx);
  return program;
}

static model_status build_source(model_instance *m, const struct kernel *kernel,
                                 const char *options, cl_program *built) {
  const char *source = kernel->source;
  int32_t error;
  cl_program program = m->cl.CreateProgramWithSource(m->context, 1, &source, NULL, &error);
  TRY_CL(m, error);
  bool is_built = m->cl.BuildProgram(program, 1, &m->device.id, options, NULL, NULL) == 0;
  if (is_built && kernel->is_for_sm_90a) {
    program = for_sm_90a(m, program, &error);
    TRY_CL(m, error);
    is_built = m->cl.BuildProgram(program, 1, &m->device.id, options, NULL, NULL) == 0;
  }
  if (!is_built) {
    model_status status = explain_build(m, program, kernel->entry);
    m->cl.ReleaseProgram(program);
    return status;
  }
  *built = program;
  return MODEL_OK;
}

static model_status build_kernel(model_instance *m, const struct kernel *kernel,
                                 cl_program *built) {
  const char *source = kernel->source;
  const char *language = kernel->needs_subgroups ? subgroup_language(m) : NULL;
  if (kernel->needs_khr_dot) language = "3.0";
  /* Exact division where the device offers it, so that quotients are LiteRT's own. */
  bool is_exact = device_number(m, m->device.id, CL_DEVICE_SINGLE_FP_CONFIG) &
                  CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  char options[128], path[LONGEST_PATH];
  snprintf(options, sizeof options, "-w%s%s%s",
           is_exact ? " -cl-fp32-correctly-rounded-divide-sqrt" : "",
           language ? " -cl-std=CL" : "", language ? language : "");
  uint64_t key = hash_text(hash_text(hash_driver(m), options), source);
  bool is_cached = m->cache_folder && snprintf(path, sizeof path, "%s/%016" PRIx64 ".kernel",
                                               m->cache_folder, key) < LONGEST_PATH;
  if (is_cached && (*built = load_binary(m, path, key, options))) return MODEL_OK;
  TRY(build_source(m, kernel, options, built));
  if (is_cached) store_binary(m, path, key, *built);
  return MODEL_OK;
}

static model_status prepare_cache(model_instance *m, const char *cache_folder) {
  if (!is_given(cache_folder)) return MODEL_OK;
  TRY_NEW(m, m->cache_folder, strlen(cache_folder));
  make_folders(strcpy(m->cache_folder, cache_folder));
  return MODEL_OK;
}

/* A kernel's own limit is known only once it is built, and may be far below the device's. */
static model_status check_group(model_instance *m, const struct dispatch *dispatch,
                                cl_kernel kernel) {
  size_t limit = 0, fitting = 1;
  /* Its compiler fits the registers to the group that a kernel declares. */
  if (m->device.is_nvidia) return MODEL_OK;
  TRY_CL(m, m->cl.GetKernelWorkGroupInfo(kernel, m->device.id, CL_KERNEL_WORK_GROUP_SIZE,
                                         sizeof limit, &limit, NULL));
  if (dispatch->threads[0] <= limit) return MODEL_OK;
  while (2 * fitting <= limit) fitting *= 2;
  return FAIL(m, MODEL_ERROR_NEEDS,
              "%s runs the kernel '%s' in groups of at most %zu threads, and this program has "
              "%zu. Compile the model with max-threads=%zu",
              m->device.name, m->tables->kernels[dispatch->kernel].entry, limit,
              dispatch->threads[0], fitting);
}

static model_status set_arguments(model_instance *m, const struct dispatch *dispatch,
                                  cl_kernel kernel) {
  size_t given = dispatch->argument_count + dispatch->scalar_count;
  uint32_t taken = 0, position = 0;
  TRY_CL(m, m->cl.GetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof taken, &taken, NULL));
  if (taken != given)
    return FAIL(m, MODEL_ERROR_BUILD,
                "the kernel '%s' takes %u arguments, and a dispatch gives it %zu",
                m->tables->kernels[dispatch->kernel].entry, (unsigned)taken, given);
  for (size_t i = 0; i < dispatch->argument_count; i++) {
    const cl_mem *memory = &m->memories[dispatch->arguments[i]].handle;
    TRY_CL(m, m->cl.SetKernelArg(kernel, position++, sizeof *memory, memory));
  }
  for (size_t i = 0; i < dispatch->scalar_count; i++)
    TRY_CL(m, m->cl.SetKernelArg(kernel, position++, sizeof(int32_t), &dispatch->scalars[i]));
  return MODEL_OK;
}

/* Gives a dispatch a kernel object of its own, with its arguments set for good, if it has none. */
static model_status bind_dispatch(model_instance *m, const struct runner *runner, size_t index) {
  const struct dispatch *dispatch = &runner->program->dispatches[index];
  const char *entry = m->tables->kernels[dispatch->kernel].entry;
  if (runner->launches[index].kernel) return MODEL_OK;
  cl_program *built = &m->built[dispatch->kernel];
  if (!*built) TRY(build_kernel(m, &m->tables->kernels[dispatch->kernel], built));
  cl_kernel kernel = m->cl.CreateKernel(*built, entry, NULL);
  if (!kernel)
    return FAIL(m, MODEL_ERROR_BUILD, "the source of the kernel '%s' does not define it", entry);
  model_status status = set_arguments(m, dispatch, kernel);
  if (status == MODEL_OK) status = check_group(m, dispatch, kernel);
  if (status == MODEL_OK)
    runner->launches[index].kernel = kernel;
  else
    m->cl.ReleaseKernel(kernel);
  return status;
}

/* Those that a join stands for are built only once they are needed. */
static model_status bind_dispatches(model_instance *m, const struct runner *runner) {
  for (size_t i = 0; i < runner->program->signature.kernel_count; i++)
    if (!(runner->is_joined && runner->program->dispatches[i].is_covered))
      TRY(bind_dispatch(m, runner, i));
  return MODEL_OK;
}

/* Whether there are joins, and all run here. A join has the views' offsets in its source, and
   all its groups must fit on the device at once. */
static bool bind_joins(model_instance *m, const struct runner *runner) {
  const struct program *program = runner->program;
  for (size_t i = program->signature.kernel_count; i < program->dispatch_count; i++) {
    const struct dispatch *join = &program->dispatches[i];
    if (m->has_moved_views || join->threads[0] > amount_of(m, "max_threads") ||
        join->items[0] / join->threads[0] > amount_of(m, "compute_units") ||
        bind_dispatch(m, runner, i) != MODEL_OK)
      return false;
  }
  return program->dispatch_count > program->signature.kernel_count;
}
