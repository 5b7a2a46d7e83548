#pragma symbols doubling_product
INLINE int doubling_product(int x, int multiplier) {
  long product;
  asm("mad.wide.s32 %0, %1, %2, 1073741824;" : "=l"(product) : "r"(x), "r"(multiplier));
  return (int)(product >> 31);
}
