/* Loads one target's tables: the device's own if the export has them, else the next that fit. */

/* Whether `word` stands in the text with no other letter next to it, in either case. */
static bool has_word(const char *text, const char *word) {
  size_t length = strlen(word);
  for (const char *at = text; *at; at++)
    if (strncasecmp(at, word, length) == 0 && !isalpha((unsigned char)at[length]) &&
        (at == text || !isalpha((unsigned char)at[-1])))
      return true;
  return false;
}

static bool has_keyword(const char *text, const struct tables *tables) {
  for (size_t i = 0; i < tables->keyword_count; i++)
    if (has_word(text, tables->keywords[i])) return true;
  return false;
}

enum affinity { BY_VENDOR, BY_NAME, GENERIC, FOREIGN, AFFINITIES };

/* The type comes first, since a CPU's name holds its maker's too. */
static enum affinity affinity_of(const struct device *device, const struct tables *tables) {
  if (device->is_cpu && strcmp(tables->target, "cpu") == 0) return BY_VENDOR;
  if (!device->is_cpu && has_keyword(device->vendor, tables)) return BY_VENDOR;
  if (!device->is_cpu && has_keyword(device->own_name, tables)) return BY_NAME;
  return strcmp(tables->target, "generic") == 0 ? GENERIC : FOREIGN;
}

static model_status allocate_tables(model_instance *m, const struct tables *tables,
                                    struct weights *weights) {
  m->tables = tables;
  TRY(check_needs(m));
  TRY(test_matrix_units(m));
  TRY(load_memories(m, weights));
  TRY_NEW(m, m->built, tables->kernel_count);
  TRY_NEW(m, m->runners, tables->program_count);
  return MODEL_OK;
}

static model_status load_tables(model_instance *m, const struct tables *tables,
                                struct weights *weights) {
  TRY(allocate_tables(m, tables, weights));
  for (size_t i = 0; i < tables->program_count; i++)
    TRY(prepare_runner(m, &m->runners[i], &tables->programs[i]));
  return MODEL_OK;
}

static void unload_tables(model_instance *m) {
  if (m->queue) m->cl.Finish(m->queue);
  for (size_t i = 0; m->runners && i < m->tables->program_count; i++)
    release_runner(m, &m->runners[i]);
  for (size_t i = 0; m->built && i < m->tables->kernel_count; i++)
    if (m->built[i]) m->cl.ReleaseProgram(m->built[i]);
  release_memories(m);
  free(m->runners);
  free(m->built);
  m->runners = NULL;
  m->built = NULL;
  m->tables = NULL;
}

static model_status refuse_target(model_instance *m, const char *wanted) {
  m->message[0] = 0;
  append_message(m, "there is no target '%.200s'. This export has", wanted);
  for (size_t i = 0; i < LENGTH(TARGETS); i++)
    append_message(m, "%s %s", i ? "," : "", TARGETS[i].target);
  return MODEL_ERROR_ARGUMENT;
}

/* If none runs here, the error is that of the first choice. */
static model_status load_best_tables(model_instance *m, const char *wanted,
                                     struct weights *weights) {
  char first_message[sizeof m->message];
  model_status first = MODEL_OK;
  for (enum affinity affinity = BY_VENDOR; affinity < AFFINITIES; affinity++)
    for (const struct tables *tables = TARGETS; tables < TARGETS + LENGTH(TARGETS); tables++) {
      if (affinity_of(&m->device, tables) != affinity) continue;
      if (is_given(wanted) && strcmp(wanted, tables->target) != 0) continue;
      model_status status = load_tables(m, tables, weights);
      if (status != MODEL_ERROR_NEEDS && status != MODEL_ERROR_BUILD) return status;
      if (first == MODEL_OK) {
        first = status;
        strcpy(first_message, m->message);
      }
      unload_tables(m);
    }
  return first == MODEL_OK ? refuse_target(m, wanted) : FAIL(m, first, "%s", first_message);
}
