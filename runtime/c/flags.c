/* Reads the flags that kernels raise where a tensor does not fit in halves, or in Winograd's form. */

/* A record's first byte is ALARM if a value overflowed. Each other is a sample: ALARM if that is
   too small for a half, NORMAL if it is large enough to clear its tensor, and MODEST in between. */
enum { RECORD_BYTES = 32, ALARM = 1, NORMAL = 2, MODEST = 4 };

static bool holds_nan(const model_tensor *tensor, const unsigned char *bytes) {
  static const struct {
    const char *type;
    size_t bytes;
    uint64_t magnitude, infinity;
  } floats[] = {
      {"float16", 2, INT16_MAX, 0x7C00},
      {"float32", 4, INT32_MAX, 0x7F800000},
      {"float64", 8, INT64_MAX, UINT64_C(0x7FF0000000000000)},
  };
  for (size_t f = 0; f < LENGTH(floats); f++) {
    if (strcmp(tensor->type, floats[f].type) != 0) continue;
    for (size_t i = 0; i < tensor->bytes; i += floats[f].bytes) {
      uint64_t bits = 0;
      memcpy(&bits, bytes + i, floats[f].bytes);
      if ((bits & floats[f].magnitude) > floats[f].infinity) return true;
    }
  }
  return false;
}

static bool was_given_nan(const struct runner *runner) {
  const model_signature *signature = &runner->program->signature;
  for (size_t i = 0; i < signature->input_count; i++)
    if (holds_nan(&signature->inputs[i], runner->inputs[i].bytes)) return true;
  return false;
}

static size_t count_samples(const unsigned char *record, unsigned char verdict) {
  size_t count = 0;
  for (size_t i = 1; i < RECORD_BYTES; i++) count += record[i] == verdict;
  return count;
}

/* Values that are lost are an error. Those that have only lost digits are a warning. */
static model_status check_flags(model_instance *m, const struct runner *runner) {
  const struct program *program = runner->program;
  const struct watch *lost = NULL, *blurred = NULL;
  bool is_raised = false;
  if (program->watch_count == 0) return MODEL_OK;
  const struct allocation *view = &m->memories[program->flags_view];
  const unsigned char *records = runner->outputs.bytes + view->offset;
  if (!memchr(records, ALARM, program->watch_count * RECORD_BYTES)) return MODEL_OK;
  for (size_t i = 0; i < program->watch_count; i++) {
    const unsigned char *record = records + i * RECORD_BYTES;
    const struct watch *watch = &program->watches[i];
    size_t faint = count_samples(record, NORMAL) ? 0 : count_samples(record, ALARM);
    is_raised |= *record != 0 || faint > 0;
    /* A sum can't tell its own overflow from a NaN that it was given. */
    if (!lost && *record == ALARM && !(watch->is_sum && was_given_nan(runner))) lost = watch;
    if (!blurred && faint > count_samples(record, MODEST)) blurred = watch;
  }
  if (is_raised) TRY(clear_memory(m, view));
  const struct watch *first = lost ? lost : blurred;
  if (!first) return MODEL_OK;
  model_status status = lost ? MODEL_ERROR_PRECISION : MODEL_OK;
  if (first->is_winograd)
    return FAIL(m, status,
                "%s has values too far apart for Winograd's form. Compile the model with "
                "--disable=use-winograd",
                first->tensor);
  return FAIL(m, status, "%s is too %s for half precision. Compile the model with precision=f32",
              first->tensor, lost ? "large" : "small");
}
