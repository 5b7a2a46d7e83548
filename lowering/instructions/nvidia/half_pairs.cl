#pragma symbols spread_bytes subtract_pairs multiply_pairs
INLINE uint spread_bytes(uint word, uint low, uint high) {
  asm("prmt.b32 %0, %0, 0, %1;" : "+r"(word) : "r"(low | high << 8));
  return word;
}
INLINE uint subtract_pairs(uint a, uint b) {
  asm("sub.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}
INLINE uint multiply_pairs(uint a, uint b) {
  asm("mul.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}
