/* Times a variant of the model beside the model itself, as runtime/profiling/trials.py does. */

enum { TRIAL_RUNS = 7, MOST_CALL_RUNS = 501 };

static double nanoseconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare_doubles(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* It sorts them. */
static double median_time(double *times, size_t count) {
  qsort(times, count, sizeof *times, compare_doubles);
  return times[count / 2];
}

/* Whole calls. */

/* One of each signature. Made-up inputs may overflow halves, which is no failure here. */
static model_status time_call(model_instance *m, double *nanoseconds) {
  double start = nanoseconds_now();
  for (size_t p = 0; p < m->tables->program_count; p++) {
    model_status status = compute_outputs(m, &m->runners[p]);
    if (status != MODEL_ERROR_PRECISION) TRY(status);
  }
  *nanoseconds = nanoseconds_now() - start;
  return MODEL_OK;
}

static model_status make_first_call(model_instance *m) {
  double unused;
  for (size_t p = 0; p < m->tables->program_count; p++) {
    const model_signature *signature = &m->tables->programs[p].signature;
    for (size_t i = 0; i < signature->input_count; i++)
      fill_sample(&signature->inputs[i], m->runners[p].inputs[i].bytes);
  }
  TRY(reset_state(m));
  return time_call(m, &unused);
}

/* As the device leaves them, since rounding may reorder the detections that the host picks. */
static bool have_same_outputs(const model_instance *base, const model_instance *rival, size_t p) {
  const struct runner *ours = &base->runners[p], *theirs = &rival->runners[p];
  const struct program *program = ours->program;
  bool is_same = true;
  for (size_t i = 0; i < program->signature.output_count; i++)
    if (program->origins[i].kind == FROM_VIEW)
      is_same &= agrees(downloaded(rival, theirs, theirs->program->origins[i].index),
                        downloaded(base, ours, program->origins[i].index),
                        elements_of(&program->signature.outputs[i]), SEARCH.call_tolerance);
  for (size_t i = 0; i < program->host_step_count; i++)
    for (size_t j = 0; j < LENGTH(program->host_steps[i].operands); j++) {
      size_t view = program->host_steps[i].operands[j];
      struct elements floats = {(size_t)base->memories[view].bytes / 4, 4, true};
      is_same &= agrees(downloaded(rival, theirs, theirs->program->host_steps[i].operands[j]),
                        downloaded(base, ours, view), floats, SEARCH.call_tolerance);
    }
  return is_same;
}

/* The rival's speedup, or 0 if it fails or differs. They take turns, so that a changing clock
   favours neither. */
static model_status time_whole_calls(model_instance *base, model_instance *rival, double *speedup) {
  /* Quick calls are the noisiest, so they are repeated for this long. */
  const double enough_nanoseconds = 2e8;
  double ours[MOST_CALL_RUNS], theirs[MOST_CALL_RUNS];
  size_t runs = 0;
  *speedup = 0;
  TRY(make_first_call(base));
  if (make_first_call(rival) != MODEL_OK) return MODEL_OK;
  for (size_t p = 0; p < base->tables->program_count; p++)
    if (!have_same_outputs(base, rival, p)) return MODEL_OK;
  double deadline = nanoseconds_now() + enough_nanoseconds;
  for (; runs < TRIAL_RUNS || (runs < MOST_CALL_RUNS && nanoseconds_now() < deadline); runs++) {
    TRY(time_call(base, &ours[runs]));
    if (time_call(rival, &theirs[runs]) != MODEL_OK) return MODEL_OK;
  }
  *speedup = median_time(ours, runs) / median_time(theirs, runs);
  return MODEL_OK;
}

/* Single sites. */

/* From now on. It slows the queue down, so whole calls are timed before. */
static model_status time_commands(model_instance *m) {
  int32_t error;
  m->cl.ReleaseCommandQueue(m->queue);
  m->queue = m->cl.CreateCommandQueue(m->context, m->device.id, CL_QUEUE_PROFILING_ENABLE, &error);
  return from_opencl(m, error);
}

/* From the start of one command to the end of another, for which it waits. Never 0. */
static int32_t time_between(model_instance *m, cl_event first, cl_event last, uint64_t *span) {
  uint64_t start = 0, end = 0;
  int32_t error = m->cl.WaitForEvents(1, &last);
  if (!error) error = m->cl.GetEventProfilingInfo(first, CL_PROFILING_COMMAND_START, 8, &start, 0);
  if (!error) error = m->cl.GetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, 8, &end, 0);
  *span = end > start ? end - start : 1;
  return error;
}

static model_status send_sample(model_instance *m, const model_tensor *tensor, size_t view) {
  unsigned char *bytes;
  if (tensor->bytes == 0) return MODEL_OK;
  TRY_NEW(m, bytes, tensor->bytes);
  fill_sample(tensor, bytes);
  int32_t error = m->cl.EnqueueWriteBuffer(m->queue, m->memories[view].handle, true, 0,
                                           tensor->bytes, bytes, 0, NULL, NULL);
  free(bytes);
  return from_opencl(m, error);
}

/* Its kernels are built as they are reached, so one that fails costs only its own site. */
static model_status load_for_stepping(model_instance *m, const struct tables *tables,
                                      struct weights *weights) {
  TRY(allocate_tables(m, tables, weights));
  for (size_t p = 0; p < tables->program_count; p++) {
    const struct program *program = m->runners[p].program = &tables->programs[p];
    TRY_NEW(m, m->runners[p].launches, program->dispatch_count);
    for (size_t i = 0; i < program->signature.input_count; i++)
      TRY(send_sample(m, &program->signature.inputs[i], program->input_views[i]));
  }
  return MODEL_OK;
}

/* From the start of its first launch to the end of its last. */
static model_status run_site(model_instance *m, const struct site *site, double *nanoseconds) {
  const struct runner *runner = &m->runners[site->program];
  const size_t first = site->first_dispatch, last = site->end_dispatch - 1;
  uint64_t span = 1;
  int32_t error = 0;
  for (size_t i = first; i <= last; i++) TRY(bind_dispatch(m, runner, i));
  for (size_t i = first; i <= last && !error; i++) {
    const struct dispatch *dispatch = &runner->program->dispatches[i];
    error = m->cl.EnqueueNDRangeKernel(m->queue, runner->launches[i].kernel, 3, NULL,
                                       dispatch->items, dispatch->threads, 0, NULL,
                                       &runner->launches[i].event);
  }
  if (!error)
    error = time_between(m, runner->launches[first].event, runner->launches[last].event, &span);
  for (size_t i = first; i <= last; i++) {
    if (runner->launches[i].event) m->cl.ReleaseEvent(runner->launches[i].event);
    runner->launches[i].event = NULL;
  }
  *nanoseconds = (double)span;
  return from_opencl(m, error);
}

static model_status time_site(model_instance *m, const struct site *site, double *nanoseconds) {
  double times[TRIAL_RUNS];
  for (size_t run = 0; run < TRIAL_RUNS; run++) TRY(run_site(m, site, &times[run]));
  *nanoseconds = median_time(times, TRIAL_RUNS);
  return MODEL_OK;
}

static size_t element_count(const struct site *site) {
  return site->batch * site->height * site->width * site->channels;
}

/* Where the element of this number lies in its memory. An image has a row for each row and slice
   of the tensor, with the batch's items side by side. */
static uint64_t place_of(const struct site *site, bool is_image, size_t element) {
  size_t channel = element % site->channels, pixel = element / site->channels;
  if (!is_image) return site->first + pixel * site->pitch + channel;
  size_t x = pixel % site->width, y = pixel / site->width % site->height;
  size_t item = pixel / site->width / site->height, slices = (site->channels + 3) / 4;
  return (((y * slices + channel / 4) * site->width + x) * site->batch + item) * 4 + channel % 4;
}

enum direction { TO_HOST, TO_DEVICE };

static int32_t copy_memory(model_instance *m, size_t index, void *raw, enum direction direction) {
  const struct memory *memory = &m->tables->memories[index];
  const size_t origin[3] = {0, 0, 0}, region[3] = {memory->width, memory->height, 1};
  const size_t size = (size_t)memory->bytes;
  cl_mem handle = m->memories[index].handle;
  if (memory->width && direction == TO_HOST)
    return m->cl.EnqueueReadImage(m->queue, handle, true, origin, region, 0, 0, raw, 0, NULL, NULL);
  if (memory->width)
    return m->cl.EnqueueWriteImage(m->queue, handle, true, origin, region, 0, 0, raw, 0, NULL,
                                   NULL);
  if (direction == TO_HOST)
    return m->cl.EnqueueReadBuffer(m->queue, handle, true, 0, size, raw, 0, NULL, NULL);
  return m->cl.EnqueueWriteBuffer(m->queue, handle, true, 0, size, raw, 0, NULL, NULL);
}

/* Between the site's result and `dense`. Tensors between a buffer's rows stay as they are. */
static model_status copy_result(model_instance *m, const struct site *site, unsigned char *dense,
                                enum direction direction) {
  const struct memory *memory = &m->tables->memories[site->memory];
  const bool is_image = memory->width > 0;
  const size_t size = site->element_bytes;
  unsigned char *raw;
  TRY_NEW(m, raw, memory->bytes);
  const bool is_replaced_whole = is_image && direction == TO_DEVICE;
  int32_t error = is_replaced_whole ? 0 : copy_memory(m, site->memory, raw, TO_HOST);
  for (size_t i = 0; i < element_count(site); i++) {
    unsigned char *stored = raw + place_of(site, is_image, i) * size, *own = dense + i * size;
    memcpy(direction == TO_HOST ? own : stored, direction == TO_HOST ? stored : own, size);
  }
  if (!error && direction == TO_DEVICE) error = copy_memory(m, site->memory, raw, TO_DEVICE);
  free(raw);
  return from_opencl(m, error);
}

/* An instance, at one of its sites. */
struct contender {
  model_instance *m;
  const struct site *site;
};

/* `room` holds two results. The base's is left in both instances, so every later candidate has
   the very same operands. */
static model_status compare_sites(struct contender base, struct contender rival,
                                  const struct candidate *candidate, unsigned char *room,
                                  double *speedup) {
  const struct elements elements = {element_count(base.site), base.site->element_bytes,
                                    candidate->is_float};
  unsigned char *expected = room, *found = room + elements.count * elements.bytes_each;
  double ours, theirs = 1;
  TRY(time_site(base.m, base.site, &ours));
  TRY(copy_result(base.m, base.site, expected, TO_HOST));
  /* Overwritten first, so that a kernel can't pass by leaving a part of it unwritten. */
  memset(found, 0xFF, elements.count * elements.bytes_each);
  TRY(copy_result(rival.m, rival.site, found, TO_DEVICE));
  bool has_run = time_site(rival.m, rival.site, &theirs) == MODEL_OK;
  TRY(copy_result(rival.m, rival.site, found, TO_HOST));
  if (has_run && agrees(found, expected, elements, candidate->tolerance)) *speedup = ours / theirs;
  return copy_result(rival.m, rival.site, expected, TO_DEVICE);
}

/* The candidate's speedup, or 0 if it fails or differs. */
static model_status try_candidate(struct contender base, struct contender rival,
                                  const struct candidate *candidate, double *speedup) {
  unsigned char *room;
  *speedup = 0;
  TRY_NEW(base.m, room, 2 * element_count(base.site) * base.site->element_bytes);
  model_status status = compare_sites(base, rival, candidate, room, speedup);
  free(room);
  return status;
}
