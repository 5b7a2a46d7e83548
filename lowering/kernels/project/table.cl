// Reads MATRICES tables of OUTPUTS rows by DEPTH values, CHUNK values at a time.
#pragma symbols scale_bits scale_from scale_of zero_point_of chunk_address load_words chunk_of
#pragma symbols load_chunk unpacked unpacked4 Chunk
#define CHUNKS (DEPTH / CHUNK)
#define WORDS (CHUNK * BITS / 32)
#define PACKED (BITS <= 8)
#define BLOCK_OF(row, k) (((row) * (uint)DEPTH + (k)) / BLOCK)

// For finite values. Some drivers' own conversion is a slow library call.
#define HALF_TO_FLOAT(n, bits) \
  as_float##n(as_uint##n(as_float##n(((bits) & 0x7fff) << 13) * 0x1p112f) | ((bits) & 0x8000) << 16)

INLINE uint scale_bits(CONTEXT_PARAMETERS, int m, uint block) {
  if (!PACKED) return as_uint(1.0f);
  if (HALF_SCALES) return ((global const ushort *)SCALES(m))[block];
  return ((global const uint *)SCALES(m))[block];
}

INLINE float scale_from(uint bits) {
  if (!PACKED || !HALF_SCALES) return as_float(bits);
  return SERIAL ? HALF_TO_FLOAT(, bits) : half_to_float(bits);
}

INLINE float scale_of(CONTEXT_PARAMETERS, int m, uint block) {
  return scale_from(scale_bits(CONTEXT, m, block));
}

INLINE float zero_point_of(CONTEXT_PARAMETERS, int m, uint block) {
#if HAS_ZERO_POINTS
  return ((global const float *)ZERO_POINTS(m))[block];
#else
  return 0;
#endif
}

#if !SERIAL
// All of it is as stored, since converting any part would wait for its load.
typedef struct { uint words[4], scale_bits; float zero_point; } Chunk;

INLINE global const uint *chunk_address(CONTEXT_PARAMETERS, int m, uint row, uint chunk) {
  return (global const uint *)VALUES(m) + (row * CHUNKS + chunk) * WORDS;
}

INLINE uint4 load_words(global const uint *from) {
  return WORDS == 4   ? *(global const uint4 *)from
         : WORDS == 2 ? (uint4)(*(global const uint2 *)from, 0, 0)
                      : (uint4)(*from, 0, 0, 0);
}

INLINE Chunk chunk_of(CONTEXT_PARAMETERS, uint4 w, int m, uint block) {
  return (Chunk){{w.x, w.y, w.z, w.w}, scale_bits(CONTEXT, m, block), zero_point_of(CONTEXT, m, block)};
}

INLINE Chunk load_chunk(CONTEXT_PARAMETERS, int m, uint row, uint chunk) {
  const uint4 words = load_words(chunk_address(CONTEXT, m, row, chunk));
  return chunk_of(CONTEXT, words, m, BLOCK_OF(row, chunk * CHUNK));
}

// Value `i`, still to be scaled.
INLINE float unpacked(const Chunk *chunk, int i) {
  const uint word = chunk->words[i * BITS / 32], shift = i * BITS % 32;
#if BITS == 32
  return as_float(word);
#elif BITS == 16
  return half_to_float(word >> shift);
#else
  // Under the exponent that gives its lowest bit the value 1, a field is an exact float.
  const uint low = shift % 16, sign = 1 << (BITS - 1) << low, field = ((1 << BITS) - 1) << low;
  const uint zero = (150 - low) << 23 | sign;
  const uint bits = mask_and_flip(word >> (shift - low), field, zero);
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
#define PAIRED(type, first, second) (type)(first, second)
#else
#define PAIRED(type, first, second) (first)
#endif
