#pragma symbols Shorts add_pairs add_dots
#if DOT_VERSION == 512
// The input's bytes are unsigned.
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) {
  const WORDS inputs = input;
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}
#else
typedef short Shorts __attribute__((ext_vector_type(2 * WORD_LANES)));

INLINE WORDS add_pairs(Shorts left, Shorts right) {
  WORDS sums;
  __asm__("vpmaddwd %2, %1, %0" : "=v"(sums) : "v"(left), "v"(right));
  return sums;
}

// The even bytes and then the odd ones, widened to 16 bits.
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) {
  const Shorts left = __builtin_astype((WORDS)(input), Shorts);
  const Shorts right = __builtin_astype(weights, Shorts);
  return sums + add_pairs(left << 8 >> 8, right << 8 >> 8) + add_pairs(left >> 8, right >> 8);
}
#endif
