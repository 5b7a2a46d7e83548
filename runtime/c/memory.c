/* Allocates the device's memory, and fills it from model.bin. */

enum {
  /* Weights pass through the host in pieces of this size, so that it never holds them whole. */
  PIECE_BYTES = 4 << 20,
  /* NVIDIA's driver has been seen to hang on a fill of 2 GiB. */
  LONGEST_FILL = 1 << 30,
  MEGABYTE = 1 << 20
};

/* Some drivers align sub-buffers to pages. A later view then moves at least as far as an earlier
   one, so those that were apart stay apart. */
static void place_views(model_instance *m) {
  uint64_t alignment = device_number(m, m->device.id, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
  for (size_t i = 0; i < m->tables->memory_count; i++) {
    const struct memory *memory = &m->tables->memories[i];
    m->memories[i].bytes = memory->bytes;
    if (memory->kind != VIEW) continue;
    uint64_t *parent_bytes = &m->memories[memory->parent].bytes;
    uint64_t offset = memory->offset + *parent_bytes - m->tables->memories[memory->parent].bytes;
    uint64_t gap = alignment ? (alignment - offset % alignment) % alignment : 0;
    m->memories[i].offset = offset + gap;
    *parent_bytes += gap;
    m->has_moved_views |= gap != 0;
  }
}

static model_status check_room(model_instance *m) {
  uint64_t room = device_number(m, m->device.id, CL_DEVICE_GLOBAL_MEM_SIZE);
  uint64_t piece = smaller(device_number(m, m->device.id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), SIZE_MAX);
  uint64_t total = 0, largest = 0;
  for (size_t i = 0; i < m->tables->memory_count; i++) {
    if (m->tables->memories[i].kind != VIEW) total += m->memories[i].bytes;
    if (m->memories[i].bytes > largest) largest = m->memories[i].bytes;
  }
  if (total <= room && largest <= piece) return MODEL_OK;
  return FAIL(m, MODEL_ERROR_MEMORY,
              "the model needs %" PRIu64 " MB of device memory, %" PRIu64 " MB in one piece; %s "
              "has %" PRIu64 " MB, and %" PRIu64 " MB in one piece. Use a smaller input or the f16 "
              "precision",
              total / MEGABYTE, largest / MEGABYTE, m->device.name, room / MEGABYTE,
              piece / MEGABYTE);
}

/* The queue runs in order, so whatever follows finds zeros. */
static model_status clear_memory(model_instance *m, const struct allocation *memory) {
  static const unsigned char zero = 0;
  for (uint64_t start = 0; start < memory->bytes; start += LONGEST_FILL) {
    size_t size = (size_t)smaller(memory->bytes - start, LONGEST_FILL);
    TRY_CL(m, m->cl.EnqueueFillBuffer(m->queue, memory->handle, &zero, 1, (size_t)start, size, 0,
                                      NULL, NULL));
  }
  return MODEL_OK;
}

static model_status allocate_memory(model_instance *m, const struct memory *memory,
                                    struct allocation *made) {
  int32_t error = 0;
  if (memory->kind == VIEW) {
    const struct allocation *parent = &m->memories[memory->parent];
    cl_buffer_region region = {(size_t)made->offset, (size_t)made->bytes};
    made->is_parent_itself = made->bytes == parent->bytes;
    made->handle = made->is_parent_itself
                       ? parent->handle
                       : m->cl.CreateSubBuffer(parent->handle, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                               &region, &error);
  } else if (memory->kind == FLOAT_IMAGE || memory->kind == HALF_IMAGE) {
    cl_image_format format = {CL_RGBA, memory->kind == HALF_IMAGE ? CL_HALF_FLOAT : CL_FLOAT};
    cl_image_desc shape = {
        .type = CL_MEM_OBJECT_IMAGE2D, .width = memory->width, .height = memory->height};
    made->handle = m->cl.CreateImage(m->context, CL_MEM_READ_WRITE, &format, &shape, NULL, &error);
  } else {
    uint64_t use = memory->kind == DATA ? CL_MEM_READ_ONLY : CL_MEM_READ_WRITE;
    made->handle = m->cl.CreateBuffer(m->context, use, (size_t)made->bytes, NULL, &error);
  }
  TRY_CL(m, error);
  /* Flags start as zeros. Also, until a whole buffer is on the device, NVIDIA's driver reconciles
     overlapping sub-buffers at every launch, which triples its cost. */
  return memory->kind == BUFFER ? clear_memory(m, made) : MODEL_OK;
}

static model_status damaged(model_instance *m, const struct weights *weights) {
  return FAIL(m, MODEL_ERROR_WEIGHTS, "%s is damaged: copy it again", weights->name);
}

/* Such weights are those of one layer, so the host can hold them whole. */
static model_status read_scaled(model_instance *m, size_t index, struct weights *weights) {
  const struct memory *memory = &m->tables->memories[index];
  struct scaled_header header;
  const unsigned char *bytes;
  unsigned char *floats;
  TRY(read_weights(m, weights, memory->position, sizeof header, (unsigned char *)&header, &bytes));
  uint32_t checksum = checksum_of(&m->crc, 0, bytes, sizeof header);
  memmove(&header, bytes, sizeof header);
  uint64_t start = memory->position + sizeof header, size = scaled_bytes(&header, memory->bytes);
  if (size == 0 || start + size > WEIGHTS_BYTES) return damaged(m, weights);
  TRY_NEW(m, floats, memory->bytes + size);
  model_status status = read_weights(m, weights, start, (size_t)size, floats + memory->bytes, &bytes);
  if (status == MODEL_OK && checksum_of(&m->crc, checksum, bytes, (size_t)size) != memory->checksum)
    status = damaged(m, weights);
  if (status == MODEL_OK) {
    widen(&header, bytes, floats);
    status = from_opencl(m, m->cl.EnqueueWriteBuffer(m->queue, m->memories[index].handle, true, 0,
                                                     (size_t)memory->bytes, floats, 0, NULL, NULL));
  }
  free(floats);
  return status;
}

/* Data goes to the device through `piece`. A state's start stays on the host, for each reset. */
static model_status read_memory(model_instance *m, size_t index, struct weights *weights,
                                unsigned char *piece) {
  const struct memory *memory = &m->tables->memories[index];
  unsigned char *initial = NULL;
  uint32_t checksum = 0;
  if (memory->is_scaled) return read_scaled(m, index, weights);
  if (memory->kind == STATE) TRY_NEW(m, initial, memory->bytes);
  m->memories[index].initial = initial;
  for (uint64_t start = 0; start < memory->bytes; start += PIECE_BYTES) {
    size_t size = (size_t)smaller(memory->bytes - start, PIECE_BYTES);
    const unsigned char *bytes;
    TRY(read_weights(m, weights, memory->position + start, size, piece, &bytes));
    checksum = checksum_of(&m->crc, checksum, bytes, size);
    if (initial)
      memcpy(initial + start, bytes, size);
    else
      TRY_CL(m, m->cl.EnqueueWriteBuffer(m->queue, m->memories[index].handle, true, (size_t)start,
                                         size, bytes, 0, NULL, NULL));
  }
  return checksum == memory->checksum ? MODEL_OK : damaged(m, weights);
}

static model_status reset_state(model_instance *m) {
  for (size_t i = 0; i < m->tables->memory_count; i++) {
    const struct allocation *state = &m->memories[i];
    if (state->initial)
      TRY_CL(m, m->cl.EnqueueWriteBuffer(m->queue, state->handle, false, 0, (size_t)state->bytes,
                                         state->initial, 0, NULL, NULL));
    else if (m->tables->memories[i].kind == STATE)
      TRY(clear_memory(m, state));
  }
  return from_opencl(m, m->cl.Finish(m->queue));
}

static model_status load_memories(model_instance *m, struct weights *weights) {
  model_status status = MODEL_OK;
  unsigned char *piece;
  TRY_NEW(m, m->memories, m->tables->memory_count);
  place_views(m);
  TRY(check_room(m));
  TRY_NEW(m, piece, PIECE_BYTES);
  for (size_t i = 0; i < m->tables->memory_count && status == MODEL_OK; i++) {
    status = allocate_memory(m, &m->tables->memories[i], &m->memories[i]);
    if (status == MODEL_OK && m->tables->memories[i].position)
      status = read_memory(m, i, weights, piece);
  }
  free(piece);
  return status == MODEL_OK ? reset_state(m) : status;
}

/* A card reads and writes pinned memory directly, where any other costs its driver a copy. */
static model_status allocate_staging(model_instance *m, struct staging *staging, size_t size,
                                     bool is_pinned) {
  int32_t error;
  if (!is_pinned) {
    TRY_NEW(m, staging->bytes, size);
    return MODEL_OK;
  }
  staging->pinned =
      m->cl.CreateBuffer(m->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, size, NULL, &error);
  TRY_CL(m, error);
  staging->bytes = m->cl.EnqueueMapBuffer(
      m->queue, staging->pinned, true, CL_MAP_READ | CL_MAP_WRITE, 0, size, 0, NULL, NULL, &error);
  TRY_CL(m, error);
  memset(staging->bytes, 0, size);
  return MODEL_OK;
}

static void release_staging(model_instance *m, const struct staging *staging) {
  if (!staging->pinned) {
    free(staging->bytes);
    return;
  }
  if (staging->bytes)
    m->cl.EnqueueUnmapMemObject(m->queue, staging->pinned, staging->bytes, 0, NULL, NULL);
  m->cl.Finish(m->queue);
  m->cl.ReleaseMemObject(staging->pinned);
}

/* Views go before their parents. */
static void release_memories(model_instance *m) {
  for (size_t i = m->memories ? m->tables->memory_count : 0; i-- > 0;) {
    const struct allocation *memory = &m->memories[i];
    if (memory->handle && !memory->is_parent_itself) m->cl.ReleaseMemObject(memory->handle);
    free(memory->initial);
  }
  free(m->memories);
  m->memories = NULL;
  m->has_moved_views = false;
}
