/* Made-up inputs for trials, and whether two programs make the same of them. */

struct elements {
  size_t count, bytes_each;
  bool is_float;
};

static struct elements elements_of(const model_tensor *tensor) {
  struct elements elements = {.count = 1, .is_float = strncmp(tensor->type, "float", 5) == 0};
  for (size_t axis = 0; axis < tensor->rank; axis++) elements.count *= tensor->shape[axis];
  elements.bytes_each = elements.count ? tensor->bytes / elements.count : 1;
  return elements;
}

/* Always the same: floats below 1, any bytes, and other integers below 100. */
static void fill_sample(const model_tensor *tensor, unsigned char *bytes) {
  const struct elements elements = elements_of(tensor);
  const uint16_t one_half = 0x3800;
  uint64_t limit = strcmp(tensor->type, "bool") == 0 ? 2 : *tensor->type == 'u' ? 256 : 100;
  uint32_t seed = 1;
  for (size_t i = 0; i < elements.count; i++, bytes += elements.bytes_each) {
    seed = seed * 1664525u + 1013904223u;
    uint64_t whole = (seed >> 8) % limit;
    double wide = (seed >> 8) / (double)(1 << 24);
    float single = (float)wide;
    uint16_t half = (uint16_t)(one_half | seed >> 22);
    const void *value = &whole; /* Its low bytes come first, as in model.bin. */
    if (elements.is_float && elements.bytes_each == sizeof wide) value = &wide;
    if (elements.is_float && elements.bytes_each == sizeof single) value = &single;
    if (elements.is_float && elements.bytes_each == sizeof half) value = &half;
    memcpy(bytes, value, elements.bytes_each);
  }
}

static double value_of_half(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  if (exponent == 31) return INFINITY;
  double steps = exponent ? (double)(1024 + fraction) * (1 << (exponent - 1)) : fraction;
  return (bits >> 15 ? -steps : steps) / (1 << 24);
}

static double float_at(const unsigned char *bytes, size_t size) {
  union {
    uint16_t half;
    float single;
    double wide;
  } value;
  memcpy(&value, bytes, size);
  return size == 2 ? value_of_half(value.half) : size == 4 ? value.single : value.wide;
}

/* For floats the tolerance is a relative error. For others, it is the share that may differ. */
static bool agrees(const unsigned char *found, const unsigned char *expected,
                   struct elements elements, double tolerance) {
  const size_t size = elements.bytes_each;
  double error = 0, whole = 0;
  for (size_t at = 0; at < elements.count * size; at += size) {
    if (!elements.is_float) {
      error += memcmp(found + at, expected + at, size) != 0;
      continue;
    }
    double a = float_at(found + at, size), b = float_at(expected + at, size);
    if (!isfinite(a) != !isfinite(b)) return false;
    if (!isfinite(b)) continue;
    error += (a - b) * (a - b);
    whole += b * b;
  }
  if (!elements.is_float) return error <= tolerance * (double)elements.count;
  return error <= tolerance * tolerance * whole;
}
