// Two halves in a word.
#pragma symbols spread_bytes subtract_pairs multiply_pairs

// Two bytes of the word, at the bottom of each half. The other bits are not specified.
INLINE uint spread_bytes(uint word, uint low, uint high) {
  return (word >> 8 * low & 0xff) | (word >> 8 * high & 0xff) << 16;
}
INLINE uint subtract_pairs(uint a, uint b) {
  return pack_half4(unpack_half4((uint2)(a)) - unpack_half4((uint2)(b))).x;
}
INLINE uint multiply_pairs(uint a, uint b) {
  return pack_half4(unpack_half4((uint2)(a)) * unpack_half4((uint2)(b))).x;
}
