/* Writes a tuning file, in the format of lowering/tuning/file.py. */

struct tuning_file {
  const char *path;
  char draft[LONGEST_PATH];
  FILE *stream;
  bool has_results;
};

static void name_driver(const struct device *device, char *text, size_t room) {
  snprintf(text, room, "%s %s", device->driver, device->version);
}

/* Drivers pad their names with spaces. */
static const char *trimmed(const char *text, size_t *length) {
  text += strspn(text, " ");
  for (*length = strlen(text); *length && text[*length - 1] == ' ';) --*length;
  return text;
}

static bool is_same_name(const char *a, const char *b) {
  size_t length_a, length_b;
  a = trimmed(a, &length_a);
  b = trimmed(b, &length_b);
  return length_a == length_b && memcmp(a, b, length_a) == 0;
}

static void write_name(FILE *stream, const char *key, const char *name) {
  size_t length;
  name = trimmed(name, &length);
  fprintf(stream, "  \"%s\": \"", key);
  for (size_t i = 0; i < length; i++) {
    unsigned char letter = (unsigned char)name[i];
    fprintf(stream, letter < ' ' || letter == '"' || letter == '\\' ? "\\u%04x" : "%c", letter);
  }
  fputs("\",\n", stream);
}

/* Whether there is nothing at `path`, or only contents with this checksum. */
static bool holds_only(const model_instance *m, const char *path, uint32_t checksum) {
  unsigned char piece[4096];
  uint32_t found = 0;
  FILE *stream = fopen(path, "rb");
  if (!stream) return errno == ENOENT;
  for (size_t size; (size = fread(piece, 1, sizeof piece, stream));)
    found = checksum_of(&m->crc, found, piece, size);
  bool is_read = !ferror(stream);
  fclose(stream);
  return is_read && (found == 0 || found == checksum);
}

/* Before the measuring, so that none is wasted. The file itself changes only at the end. */
static model_status open_tuning_file(model_instance *m, struct tuning_file *file) {
  char driver[2 * LONGEST_TEXT];
  bool fits = snprintf(file->draft, LONGEST_PATH, "%s.partial", file->path) < LONGEST_PATH;
  if (!fits || !(file->stream = fopen(file->draft, "wb")))
    return FAIL(m, MODEL_ERROR_ARGUMENT, "can't write %s: %s", file->path,
                strerror(fits ? errno : ENAMETOOLONG));
  name_driver(&m->device, driver, sizeof driver);
  fprintf(file->stream, "{\n  \"format\": 1,\n  \"version\": %s,\n", SEARCH.version);
  write_name(file->stream, "device", m->device.own_name);
  write_name(file->stream, "driver", driver);
  return MODEL_OK;
}

/* `options` is a JSON object, and `results` the lines of those known so far. */
static void write_known(struct tuning_file *file, const char *options, const char *results) {
  fprintf(file->stream, "  \"options\": %s,\n  \"results\": [%s", options, results);
  file->has_results = *results;
}

static void write_result(struct tuning_file *file, const char *subject, const char *choice,
                         double speedup) {
  /* In whole numbers, since an app's locale may have a decimal comma. */
  long hundredths = (long)(100 * speedup + 0.5);
  fprintf(file->stream,
          "%s\n    {\"target\": %s, \"subject\": %s, \"choice\": %s, \"speedup\": %ld.%02ld}",
          file->has_results ? "," : "", SEARCH.target, subject, choice, hundredths / 100,
          hundredths % 100);
  file->has_results = true;
}

/* Keeps the file if `status`, that of the measuring, is a success. */
static model_status close_tuning_file(model_instance *m, struct tuning_file *file,
                                      model_status status) {
  fputs("\n  ]\n}\n", file->stream);
  bool is_whole = !ferror(file->stream);
  is_whole &= fclose(file->stream) == 0;
  if (status == MODEL_OK && !(is_whole && rename(file->draft, file->path) == 0))
    status = FAIL(m, MODEL_ERROR_ARGUMENT, "can't write %s: %s", file->path, strerror(errno));
  if (status != MODEL_OK) remove(file->draft);
  return status;
}
