/* Reads model.bin, from a file or from the caller's memory. */

struct weights {
  const char *name;
  uint64_t size;
  const unsigned char *bytes; /* NULL for a file. */
  FILE *file;
  bool is_embedded; /* In a larger file, such as an APK, from `start` on. */
  uint64_t start;
  uint64_t position; /* Where the file stands. */
};

/* Points `*bytes` at `size` bytes from `position` on. A file's are read into `room`. */
static model_status read_weights(model_instance *m, struct weights *weights, uint64_t position,
                                 size_t size, unsigned char *room, const unsigned char **bytes) {
  FILE *file = weights->file;
  *bytes = file ? room : weights->bytes + position;
  if (!file) return MODEL_OK;
  position += weights->start;
  /* One target's weights are read in order, so they may come through a pipe. */
  bool is_there = position == weights->position || fseeko(file, (off_t)position, SEEK_SET) == 0;
  weights->position = position + size;
  if (is_there && fread(room, size, 1, file) == 1) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_WEIGHTS, "can't read %s: %s", weights->name,
              feof(file) ? "it is too short" : strerror(errno));
}

static model_status measure_file(model_instance *m, struct weights *weights) {
  struct stat facts;
  if (fstat(fileno(weights->file), &facts) != 0)
    return FAIL(m, MODEL_ERROR_WEIGHTS, "can't read %s: %s", weights->name, strerror(errno));
  /* A pipe has no size, and shows only when it is read that it is too short. */
  weights->size = S_ISREG(facts.st_mode) ? (uint64_t)facts.st_size : WEIGHTS_BYTES;
  if (weights->is_embedded)
    weights->size = smaller(weights->size - smaller(weights->start, weights->size), WEIGHTS_BYTES);
  return MODEL_OK;
}

/* The first line says which export the weights belong to. */
static model_status check_weights(model_instance *m, struct weights *weights) {
  unsigned char room[sizeof WEIGHTS_HEADER];
  const unsigned char *header;
  if (weights->file) TRY(measure_file(m, weights));
  size_t length = (size_t)smaller(weights->size, strlen(WEIGHTS_HEADER));
  if (length > 0) {
    TRY(read_weights(m, weights, 0, length, room, &header));
    if (memcmp(header, WEIGHTS_HEADER, length) != 0)
      return FAIL(m, MODEL_ERROR_WEIGHTS,
                  "%s is not this model's weights: use the model.bin that came with its model.c",
                  weights->name);
  }
  if (weights->size == WEIGHTS_BYTES) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_WEIGHTS,
              "%s is too %s: it has %" PRIu64 " bytes, and should have %" PRIu64, weights->name,
              weights->size < WEIGHTS_BYTES ? "short" : "long", weights->size, WEIGHTS_BYTES);
}
