/* One call of a signature: the uploads, its launches, loops and branches, and the download. */

enum {
  /* A loop waits for the device after this many commands, which bounds the driver's memory. */
  LONGEST_QUEUE = 4096,
  /* A driver can send a smaller input along with its commands, so pinning it gains nothing. */
  SMALLEST_PINNED_INPUT = 64 << 10
};

static bool uses_state(const model_instance *m, const struct program *program) {
  for (size_t i = 0; i < program->dispatch_count; i++)
    for (size_t j = 0; j < program->dispatches[i].argument_count; j++)
      if (m->tables->memories[program->dispatches[i].arguments[j]].kind == STATE) return true;
  return false;
}

static model_status prepare_runner(model_instance *m, struct runner *runner,
                                   const struct program *program) {
  runner->program = program;
  TRY_NEW(m, runner->launches, program->dispatch_count);
  TRY_NEW(m, runner->inputs, program->signature.input_count);
  TRY_NEW(m, runner->is_input_kept, program->signature.input_count);
  TRY_NEW(m, runner->is_output_bound, program->signature.output_count);
  TRY_NEW(m, runner->downloads, program->signature.output_count + 1);
  TRY_NEW(m, runner->host_results, program->host_step_count);
  plan_downloads(m, runner);
  runner->has_state = uses_state(m, program);
  runner->is_joined = bind_joins(m, runner);
  TRY(bind_dispatches(m, runner));
  for (size_t i = 0; i < program->signature.input_count; i++) {
    size_t size = program->signature.inputs[i].bytes;
    TRY(allocate_staging(m, &runner->inputs[i], size, size >= SMALLEST_PINNED_INPUT));
  }
  for (size_t i = 0; i < program->host_step_count; i++)
    TRY_NEW(m, runner->host_results[i], program->host_steps[i].floats);
  uint64_t size = program->outputs_buffer < 0 ? 0 : m->memories[program->outputs_buffer].bytes;
  return allocate_staging(m, &runner->outputs, (size_t)size, size > 0);
}

static void release_runner(model_instance *m, const struct runner *runner) {
  const struct program *program = runner->program;
  for (size_t i = 0; runner->launches && i < program->dispatch_count; i++)
    if (runner->launches[i].kernel) m->cl.ReleaseKernel(runner->launches[i].kernel);
  for (size_t i = 0; runner->inputs && i < program->signature.input_count; i++)
    release_staging(m, &runner->inputs[i]);
  for (size_t i = 0; runner->host_results && i < program->host_step_count; i++)
    free(runner->host_results[i]);
  release_staging(m, &runner->outputs);
  free(runner->launches);
  free(runner->inputs);
  free(runner->is_input_kept);
  free(runner->is_output_bound);
  free(runner->downloads);
  free(runner->bindings);
  free(runner->host_results);
}

static model_status wait_for_device(model_instance *m) {
  m->queued = 0;
  return from_opencl(m, m->cl.Finish(m->queue));
}

/* Adds the time of a dispatch's last launch, if it has not been counted yet, to its total. */
static int32_t collect_time(model_instance *m, const struct runner *runner, size_t index) {
  cl_event event = runner->launches[index].event;
  uint64_t start = 0, end = 0;
  if (!event) return 0;
  int32_t error = m->cl.WaitForEvents(1, &event);
  if (!error) error = m->cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, 8, &start, 0);
  if (!error) error = m->cl.GetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &end, 0);
  m->microseconds[index] += (double)(end - start) / 1000;
  m->cl.ReleaseEvent(event);
  runner->launches[index].event = NULL;
  return error;
}

static model_status launch_dispatch(model_instance *m, const struct runner *runner, size_t index) {
  const struct dispatch *dispatch = &runner->program->dispatches[index];
  struct launch *launch = &runner->launches[index];
  TRY_CL(m, collect_time(m, runner, index));
  m->queued++;
  TRY_CL(m, m->cl.EnqueueNDRangeKernel(m->queue, launch->kernel, 3, NULL, dispatch->items,
                                       dispatch->threads, 0, NULL,
                                       m->microseconds ? &launch->event : NULL));
  return dispatch->flushes ? from_opencl(m, m->cl.Flush(m->queue)) : MODEL_OK;
}

static model_status read_flag(model_instance *m, const struct step *step) {
  cl_mem flag = m->memories[step->memory].handle;
  TRY_CL(m, m->cl.EnqueueReadBuffer(m->queue, flag, false, 0, 1, &m->flag, 0, NULL, NULL));
  return wait_for_device(m);
}

/* The driver copies the value at once, so nothing waits. */
static model_status set_counter(model_instance *m, const struct step *step, int32_t turn) {
  cl_mem counter = m->memories[step->memory].handle;
  m->queued++;
  return from_opencl(m, m->cl.EnqueueFillBuffer(m->queue, counter, &turn, 4, 0, 4, 0, NULL, NULL));
}

static model_status follow_steps(model_instance *m, const struct runner *runner, size_t start,
                                 size_t count) {
  for (size_t at = start; at < start + count;) {
    const struct step *step = &runner->program->steps[at];
    size_t first = at + 1, second = first + step->first;
    at = second + step->second;
    switch (step->kind) {
    case LAUNCH:
      TRY(launch_dispatch(m, runner, step->dispatch));
      break;
    case JOIN:
      TRY(runner->is_joined ? launch_dispatch(m, runner, step->dispatch)
                            : follow_steps(m, runner, first, step->first));
      break;
    case REPEAT:
      for (int32_t turn = 0; turn < step->count; turn++) {
        if (step->memory >= 0) TRY(set_counter(m, step, turn));
        TRY(follow_steps(m, runner, first, step->first));
        if (m->queued >= LONGEST_QUEUE) TRY(wait_for_device(m));
      }
      break;
    case WHILE:
      for (;;) {
        TRY(follow_steps(m, runner, first, step->first));
        TRY(read_flag(m, step));
        if (!m->flag) break;
        TRY(follow_steps(m, runner, second, step->second));
      }
      break;
    case IF:
      TRY(read_flag(m, step));
      TRY(m->flag ? follow_steps(m, runner, first, step->first)
                  : follow_steps(m, runner, second, step->second));
      break;
    }
  }
  return MODEL_OK;
}

static model_status run_on_device(model_instance *m, const struct runner *runner) {
  const struct program *program = runner->program;
  for (size_t i = 0; i < program->signature.input_count; i++)
    if (!runner->is_input_kept[i]) TRY(upload(m, runner, i));
  TRY(follow_steps(m, runner, 0, program->step_count));
  for (size_t i = 0; i < runner->download_count; i++)
    TRY(download(m, runner, runner->downloads[i]));
  return wait_for_device(m);
}

/* Where the download leaves a view of the outputs buffer. */
static const void *downloaded(const model_instance *m, const struct runner *runner, size_t view) {
  return runner->outputs.bytes + m->memories[view].offset;
}

/* If a wait in a join ran out, this call and all later ones take the plain launches. */
static model_status check_joins(model_instance *m, struct runner *runner) {
  const struct program *program = runner->program;
  struct runner plain = *runner;
  if (*(const int32_t *)downloaded(m, runner, program->grid_barrier) >= 0) return MODEL_OK;
  plain.is_joined = false;
  TRY(bind_dispatches(m, &plain));
  *runner = plain;
  if (program->watch_count) TRY(clear_memory(m, &m->memories[program->flags_view]));
  append_message(m,
                 "%s did not run a kernel's groups side by side, perhaps because another program "
                 "uses it; this model now takes a launch for each step, which is slower",
                 m->device.name);
  return run_on_device(m, runner);
}

static model_status compute_outputs(model_instance *m, struct runner *runner) {
  TRY(run_on_device(m, runner));
  if (runner->is_joined) TRY(check_joins(m, runner));
  for (size_t i = 0; i < runner->program->host_step_count; i++) {
    const struct host_step *step = &runner->program->host_steps[i];
    step->run(step->options, downloaded(m, runner, step->operands[0]),
              downloaded(m, runner, step->operands[1]), runner->host_results[i]);
  }
  return check_flags(m, runner);
}

static model_status make_call(model_instance *m, struct runner *runner) {
  if (m->is_half_changed)
    return FAIL(m, MODEL_ERROR_STATE,
                "an earlier run failed, and left the model's state half changed. Reset the model");
  model_status status = compute_outputs(m, runner);
  bool has_changed_state = runner->has_state;
  if (status == MODEL_OK) {
    has_changed_state |= runner->binding_count > 0;
    status = feed_bound_inputs(m, runner);
  }
  if (status != MODEL_OK) {
    /* The device may still be reading the inputs. */
    m->cl.Finish(m->queue);
    m->is_half_changed = has_changed_state;
  }
  return status;
}

/* Timing slows a queue down, so this call has one of its own. It takes no joins. */
static model_status make_timed_call(model_instance *m, const struct runner *runner,
                                    double *microseconds) {
  cl_command_queue usual = m->queue, timed;
  struct runner plain = *runner;
  int32_t error;
  plain.is_joined = false;
  TRY(bind_dispatches(m, &plain));
  TRY(wait_for_device(m));
  timed = m->cl.CreateCommandQueue(m->context, m->device.id, CL_QUEUE_PROFILING_ENABLE, &error);
  TRY_CL(m, error);
  for (size_t i = 0; i < runner->program->signature.kernel_count; i++) microseconds[i] = 0;
  m->queue = timed;
  m->microseconds = microseconds;
  model_status status = make_call(m, &plain);
  for (size_t i = 0; i < runner->program->signature.kernel_count; i++)
    if ((error = collect_time(m, runner, i)) && status == MODEL_OK) status = from_opencl(m, error);
  m->cl.Finish(timed);
  m->cl.ReleaseCommandQueue(timed);
  m->queue = usual;
  m->microseconds = NULL;
  return status;
}
