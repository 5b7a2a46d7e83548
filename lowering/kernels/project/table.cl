// Reads MATRICES tables of OUTPUTS rows by DEPTH values, CHUNK values at a time.
#define CHUNKS (DEPTH / CHUNK)
#define WORDS (CHUNK * BITS / 32)
#define PACKED (BITS <= 8)
#define BLOCK_OF(row, k) (((row) * (uint)DEPTH + (k)) / BLOCK)

// For finite values. Some drivers' own conversion is a slow library call.
#define HALF_TO_FLOAT(n, bits) \
  as_float##n(as_uint##n(as_float##n(((bits) & 0x7fff) << 13) * 0x1p112f) | ((bits) & 0x8000) << 16)

INLINE float scale_of(CONTEXT_PARAMETERS, int m, uint block) {
#if !PACKED
  return 1;
#elif !HALF_SCALES
  return ((global const float *)SCALES(m))[block];
#elif SERIAL
  return HALF_TO_FLOAT(, (uint)((global const ushort *)SCALES(m))[block]);
#else
  return vload_half(block, (global const half *)SCALES(m));
#endif
}

INLINE float zero_point_of(CONTEXT_PARAMETERS, int m, uint block) {
#if HAS_ZERO_POINTS
  return ((global const float *)ZERO_POINTS(m))[block];
#else
  return 0;
#endif
}

#if !SERIAL
typedef struct { uint words[4]; float scale, zero_point; } Chunk;

INLINE Chunk load_chunk(CONTEXT_PARAMETERS, int m, uint row, uint chunk) {
  global const uint *from = (global const uint *)VALUES(m) + (row * CHUNKS + chunk) * WORDS;
  const uint4 w = WORDS == 4   ? *(global const uint4 *)from
                  : WORDS == 2 ? (uint4)(*(global const uint2 *)from, 0, 0)
                               : (uint4)(*from, 0, 0, 0);
  const uint block = BLOCK_OF(row, chunk * CHUNK);
  const float scale = scale_of(CONTEXT, m, block), zero_point = zero_point_of(CONTEXT, m, block);
  return (Chunk){{w.x, w.y, w.z, w.w}, scale, zero_point};
}

// Value `i`, still to be scaled.
INLINE float unpacked(const Chunk *chunk, int i) {
  const uint word = chunk->words[i * BITS / 32], shift = i * BITS % 32;
#if BITS == 32
  return as_float(word);
#elif BITS == 16 && PTX_HALVES
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((ushort)(word >> shift)));
  return value;
#elif BITS == 16
  return vload_half(shift / 16, (const half *)&word);
#else
  // Under the exponent that gives its lowest bit the value 1, a field is an exact float.
  const uint low = shift % 16, sign = 1 << (BITS - 1) << low, field = ((1 << BITS) - 1) << low;
  const uint zero = (150 - low) << 23 | sign;
  uint bits = word >> (shift - low);
#if PTX
  // Left to itself, the assembler takes two instructions of its slower kind.
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(field), "r"(zero));
#else
  bits = (bits & field) ^ zero;
#endif
  const float whole = as_float(bits) - as_float(zero);
  return HAS_ZERO_POINTS ? whole - chunk->zero_point : whole;
#endif
}

INLINE float4 unpacked4(const Chunk *chunk, int i) {
  return (float4)(unpacked(chunk, 4 * i), unpacked(chunk, 4 * i + 1), unpacked(chunk, 4 * i + 2),
                  unpacked(chunk, 4 * i + 3));
}
#endif

// The store takes one vector that holds the sums of each matrix.
#if MATRICES == 2
#define JOINED(type, first, second) (type)(first, second)
#else
#define JOINED(type, first, second) (first)
#endif
