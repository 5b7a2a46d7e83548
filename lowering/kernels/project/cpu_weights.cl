// Each byte of a vector holds FIELDS values, which come out a field at a time. So a kernel copies
// its input in the same order: first the inputs of every byte's lowest field, then those of the next.
#pragma symbols weights_of
#define FIELDS (CHUNK / LANES)
// Where a row has one scale, its sum is scaled and not its weights.
#define SCALES_LATE (BLOCK % DEPTH == 0)
#define PASTE(a, b) a##b
#define WIDE(name, n) PASTE(name, n)
#define VECTOR(type) WIDE(type, LANES)
#define TO_FLOATS(n, bits) HALF_TO_FLOAT(n, bits)

// Still to be scaled.
INLINE VECTOR(float) weights_of(CONTEXT_PARAMETERS, int m, uint row, uint chunk, int field) {
  const size_t index = (size_t)row * CHUNKS + chunk;
#if BITS == 32
  return ((global const VECTOR(float) *)VALUES(m))[index];
#elif BITS == 16
  const VECTOR(uint) bits = VECTOR(convert_uint)(((global const VECTOR(ushort) *)VALUES(m))[index]);
  return TO_FLOATS(LANES, bits);
#else
  const VECTOR(int) bytes = VECTOR(convert_int)(((global const VECTOR(char) *)VALUES(m))[index]);
#if BITS == 8
  const VECTOR(float) values = VECTOR(convert_float)(bytes);
#else
  // Under the exponent that gives its lowest bit the value 1, a field is an exact float. That takes
  // fewer instructions than two shifts and a conversion.
  const int low = BITS * field;
  const int mask = ((1 << BITS) - 1) << low, sign = 1 << (BITS - 1) << low;
  const int zero = as_int(0x1p23f / (1 << low)) | sign;
  const VECTOR(float) values = VECTOR(as_float)((bytes & mask) ^ zero) - as_float(zero);
#endif
  return HAS_ZERO_POINTS ? values - zero_point_of(CONTEXT, m, BLOCK_OF(row, chunk * CHUNK)) : values;
#endif
}
