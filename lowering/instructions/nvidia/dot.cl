#pragma symbols add_dot add_dots
INLINE int add_dot(int sum, int input, int weights) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(input), "r"(weights));
  return sum;
}

#define ADD_DOT(lane) add_dot(sums.lane, input, weights.lane)
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) { return (WORDS)(EACH_WORD(ADD_DOT)); }
#undef ADD_DOT
