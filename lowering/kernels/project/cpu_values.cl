#pragma symbols value_of float32
#define TO_FLOATS(n, bits) HALF_TO_FLOAT(n, bits)
// What a store takes for two matrices, where no vector is wide enough.
typedef struct { float16 lo, hi; } float32;

// Weights from their bits, whose sign has been extended. They are still to be scaled.
INLINE VECTOR(float) value_of(VECTOR(int) bits) {
  return PACKED       ? VECTOR(convert_float)(bits)
         : BITS == 16 ? TO_FLOATS(LANES, VECTOR(as_uint)(bits))
                      : VECTOR(as_float)(bits);
}
