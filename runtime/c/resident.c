/* Inputs that stay on the device from run to run, and outputs that feed them there. */

/* Reading over a gap of fewer bytes costs less than a second transfer. */
enum { LONGEST_GAP_READ = 64 << 10 };

/* Whether the host has no use for a view of the outputs buffer, since it only feeds inputs. */
static bool stays_on_device(const struct runner *runner, size_t view) {
  const struct program *program = runner->program;
  bool is_bound = false;
  for (size_t i = 0; i < program->host_step_count; i++)
    for (size_t j = 0; j < LENGTH(program->host_steps[i].operands); j++)
      if (program->host_steps[i].operands[j] == view) return false;
  for (size_t i = 0; i < program->signature.output_count; i++) {
    if (program->origins[i].kind != FROM_VIEW || program->origins[i].index != view) continue;
    if (!runner->is_output_bound[i]) return false;
    is_bound = true;
  }
  return is_bound;
}

/* Lists the parts of the outputs buffer that a run downloads. There is room for one an output. */
static void plan_downloads(const model_instance *m, struct runner *runner) {
  struct span *last = NULL;
  bool follows_skipped_view = false;
  runner->download_count = 0;
  for (size_t i = 0; i < m->tables->memory_count; i++) {
    const struct memory *memory = &m->tables->memories[i];
    const struct allocation *view = &m->memories[i];
    if (memory->kind != VIEW || (long)memory->parent != runner->program->outputs_buffer) continue;
    if (stays_on_device(runner, i)) {
      follows_skipped_view = true;
      continue;
    }
    if (!last || (follows_skipped_view && view->offset > last->end + LONGEST_GAP_READ)) {
      last = &runner->downloads[runner->download_count++];
      last->start = last->end = view->offset;
    }
    if (view->offset + view->bytes > last->end) last->end = view->offset + view->bytes;
    follows_skipped_view = false;
  }
}

static model_status download(model_instance *m, const struct runner *runner, struct span span) {
  cl_mem outputs = m->memories[runner->program->outputs_buffer].handle;
  return from_opencl(m, m->cl.EnqueueReadBuffer(m->queue, outputs, false, (size_t)span.start,
                                                (size_t)(span.end - span.start),
                                                runner->outputs.bytes + span.start, 0, NULL, NULL));
}

static model_status upload(model_instance *m, const struct runner *runner, size_t input) {
  size_t size = runner->program->signature.inputs[input].bytes;
  if (size == 0) return MODEL_OK;
  cl_mem view = m->memories[runner->program->input_views[input]].handle;
  return from_opencl(m, m->cl.EnqueueWriteBuffer(m->queue, view, false, 0, size,
                                                 runner->inputs[input].bytes, 0, NULL, NULL));
}

static model_status keep_input(model_instance *m, struct runner *runner, size_t input) {
  runner->is_input_kept[input] = true;
  TRY(upload(m, runner, input));
  return from_opencl(m, m->cl.Finish(m->queue));
}

static model_status bind_output(model_instance *m, struct runner *runner, size_t output,
                                struct runner *reader, size_t input) {
  const model_tensor *from = &runner->program->signature.outputs[output];
  const model_tensor *to = &reader->program->signature.inputs[input];
  const struct origin *origin = &runner->program->origins[output];
  if (from->bytes != to->bytes || strcmp(from->type, to->type) != 0)
    return FAIL(m, MODEL_ERROR_ARGUMENT,
                "output '%s' has %zu bytes of %s, but input '%s' takes %zu bytes of %s", from->name,
                from->bytes, from->type, to->name, to->bytes, to->type);
  if (origin->kind == FROM_HOST)
    return FAIL(m, MODEL_ERROR_ARGUMENT,
                "output '%s' is computed on the host, so it can't be bound", from->name);
  if (origin->kind == NOWHERE) return MODEL_OK;
  struct binding *longer = realloc(runner->bindings, (runner->binding_count + 1) * sizeof *longer);
  if (!longer) return FAIL(m, MODEL_ERROR_MEMORY, "out of memory");
  runner->bindings = longer;
  longer[runner->binding_count++] = (struct binding){origin->index, reader, input};
  runner->is_output_bound[output] = true;
  plan_downloads(m, runner);
  /* What an earlier binding has put there stays. */
  return reader->is_input_kept[input] ? MODEL_OK : keep_input(m, reader, input);
}

/* The queue runs in order, so the next run finds the copies made, and nothing waits for them. */
static model_status feed_bound_inputs(model_instance *m, const struct runner *runner) {
  for (size_t i = 0; i < runner->binding_count; i++) {
    const struct binding *binding = &runner->bindings[i];
    const struct program *reader = binding->reader->program;
    cl_mem from = m->memories[binding->view].handle;
    cl_mem to = m->memories[reader->input_views[binding->input]].handle;
    size_t size = reader->signature.inputs[binding->input].bytes;
    TRY_CL(m, m->cl.EnqueueCopyBuffer(m->queue, from, to, 0, 0, size, 0, NULL, NULL));
  }
  return runner->binding_count ? from_opencl(m, m->cl.Flush(m->queue)) : MODEL_OK;
}

/* Each starts again from what the host's memory for it holds. */
static model_status reset_bound_inputs(model_instance *m, const struct runner *runner) {
  for (size_t i = 0; i < runner->binding_count; i++)
    TRY(keep_input(m, runner->bindings[i].reader, runner->bindings[i].input));
  return MODEL_OK;
}

static model_status fetch_output(model_instance *m, const struct runner *runner, size_t output) {
  if (!runner->is_output_bound[output]) return MODEL_OK;
  const struct allocation *view = &m->memories[runner->program->origins[output].index];
  TRY(download(m, runner, (struct span){view->offset, view->offset + view->bytes}));
  return from_opencl(m, m->cl.Finish(m->queue));
}
