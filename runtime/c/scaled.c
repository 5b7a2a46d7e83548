/* Turns weights that model.bin holds as small integers into the floats that kernels read.
   dialects/scaled_data.py describes the bytes. */

struct scaled_header {
  uint32_t float_bytes, bits, outer, repeats, inner, run;
};

/* The bytes of scales and integers that follow the header, or 0 if it is damaged. */
static uint64_t scaled_bytes(const struct scaled_header *h, uint64_t device_bytes) {
  double values = (double)h->outer * h->repeats * h->inner * h->run;
  bool is_known = (h->float_bytes == 2 || h->float_bytes == 4) &&
                  (h->bits == 2 || h->bits == 4 || h->bits == 8);
  if (!is_known || values * h->float_bytes != (double)device_bytes) return 0;
  return sizeof(float) * h->outer * h->inner + ((uint64_t)values * h->bits + 7) / 8;
}

/* The nearest half, with ties going to the even one. */
static uint16_t half_of(float value) {
  enum { INFINITE = 0x7c00, LOST_BITS = 13, EXPONENT_GAP = (127 - 15) << 10 };
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  uint32_t sign = bits >> 16 & 0x8000;
  float size = value < 0 ? -value : value;
  if (size >= 65520) return (uint16_t)(sign | INFINITE);
  if (size < 0x1p-14f) {
    /* The last place of 0.5 is that of a denormal half. */
    volatile float shifted = size + 0.5f;
    return (uint16_t)(sign | (uint32_t)((shifted - 0.5f) * 0x1p24f));
  }
  bits &= 0x7fffffff;
  bits += (1 << (LOST_BITS - 1)) - 1 + (bits >> LOST_BITS & 1);
  return (uint16_t)(sign | ((bits >> LOST_BITS) - EXPONENT_GAP));
}

static void widen(const struct scaled_header *h, const unsigned char *stored, void *floats) {
  const unsigned char *integers = stored + sizeof(float) * h->outer * h->inner;
  const int sign = 1 << (h->bits - 1);
  uint64_t i = 0;
  for (uint64_t row = 0; row < (uint64_t)h->outer * h->repeats; row++)
    for (uint32_t column = 0; column < h->inner; column++) {
      float scale;
      memcpy(&scale, stored + sizeof scale * (row / h->repeats * h->inner + column), sizeof scale);
      for (uint64_t end = i + h->run; i < end; i++) {
        int field = integers[i * h->bits / 8] >> i * h->bits % 8 & (2 * sign - 1);
        float value = (float)((field ^ sign) - sign) * scale;
        if (h->float_bytes == 2)
          ((uint16_t *)floats)[i] = half_of(value);
        else
          ((float *)floats)[i] = value;
      }
    }
}
