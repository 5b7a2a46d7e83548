// Stored weights as halves, for the tensor cores. The scale of a whole row is applied to its sum.
#define SCALES_LATE (BLOCK % DEPTH == 0)

INLINE float4 late_scales(CONTEXT_PARAMETERS, int m, uint c) {
#define LATE(k) scale_of(CONTEXT, m, BLOCK_OF(min(c + k, OUTPUTS - 1u), 0))
  return SCALES_LATE ? (float4)(LATE(0), LATE(1), LATE(2), LATE(3)) : (float4)(1);
}

// Values 2 * i and 2 * i + 1 of the words.
INLINE uint pair_of(const uint *words, int i, uint scale) {
  const uint word = words[2 * i * BITS / 32];
#if BITS == 16
  return word;
#else
  // Under the exponent that gives its lowest bit the value 1, a field is an exact half.
  const uint shift = 2 * i * BITS % 32, low = shift % 8, high = (shift + BITS) % 8;
  const uint ones = 1 << low | 1 << high << 16;
  const uint zero = (25 - low) << 10 | (25 - high) << 26 | ones << (BITS - 1);
  uint pair;
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(pair) : "r"(word), "r"(shift / 8 | (shift + BITS) / 8 << 8));
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(pair) : "r"(ones * ((1 << BITS) - 1)), "r"(zero));
  asm("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(zero));
  if (!SCALES_LATE) asm("mul.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(scale));
  return pair;
#endif
}
