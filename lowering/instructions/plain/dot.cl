// A word is four bytes. Each lane of `weights` has one, and all lanes multiply the same `input`.
#pragma symbols signed_byte add_dots
INLINE WORDS signed_byte(WORDS words, int index) { return words << (24 - 8 * index) >> 24; }

INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) {
  UNROLL for (int i = 0; i < 4; i++) {
    const WORDS byte = UNSIGNED_INPUT ? (WORDS)(input >> 8 * i & 255) : signed_byte((WORDS)(input), i);
    sums += byte * signed_byte(weights, i);
  }
  return sums;
}
