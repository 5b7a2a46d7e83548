#pragma symbols Shorts add_pairs add_dots flipped
#if DOT_VERSION == 512
// A word in all lanes, with bits flipped. The compiler would flip them first, in an ordinary
// register, from which only a slower instruction can fill the lanes.
#define DOT_INPUT WORDS
#define FLIPPED(word) flipped(word, INPUT_FLIP)
INLINE WORDS flipped(WORDS words, WORDS flip) {
  if (flip.s0) __asm__("vpxord %1, %0, %0" : "+v"(words) : "v"(flip));
  return words;
}

// The input's bytes are unsigned.
INLINE WORDS add_dots(WORDS sums, WORDS inputs, WORDS weights) {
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
