#pragma symbols add_dot add_dots
INLINE int add_dot(int sum, int input, int weights) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(input), "r"(weights));
  return sum;
}

INLINE int4 add_dots(int4 sums, int input, int4 weights) {
  return (int4)(add_dot(sums.x, input, weights.x), add_dot(sums.y, input, weights.y),
                add_dot(sums.z, input, weights.z), add_dot(sums.w, input, weights.w));
}
