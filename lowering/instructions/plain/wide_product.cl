#pragma symbols doubling_product
// x * multiplier / 2**31, with ties going up. Some GPUs have no integers of 64 bits.
INLINE int doubling_product(int x, int multiplier) {
  const uint low = (uint)x * (uint)multiplier;
  return (int)(2 * (uint)mul_hi(x, multiplier) + ((low >> 30) + 1 >> 1));
}
