// Left to itself, the assembler takes two instructions of its slower kind.
#pragma symbols mask_and_flip
INLINE uint mask_and_flip(uint bits, uint mask, uint flipped) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flipped));
  return bits;
}
