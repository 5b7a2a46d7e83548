#pragma symbols doubling_product_int$n rescale_int$n
// x * multiplier / 2**31, with ties going up.
INLINE int$n doubling_product_int$n(int$n x, int$n multiplier) {
#if $in_pairs
  // A CPU has one instruction that multiplies the even lanes of two vectors into 64 bits.
  const $pairs a = as_$pairs(x), b = as_$pairs(multiplier);
  const $pairs even = (a << 32 >> 32) * (b << 32 >> 32) + (1 << 30);
  const $pairs odd = (a >> 32) * (b >> 32) + (1 << 30);
  return as_int$n(even >> 31 & 0xffffffffL | odd << 1 & ~0xffffffffL);
#else
  return (int$n)($products);
#endif
}

// `shifts` promises that no shift is 0. The flags and the bounds are constants.
INLINE int$n rescale_int$n(int$n x, int$n multiplier, int$n shift, bool shifts, int zero, int lowest, int highest) {
  const int$n product = doubling_product_int$n(x, multiplier);
  // Below zero, ties go down. That can't show where all such results are clamped.
  const int$n nudged = lowest < zero ? product + (product >> 31) : product;
  const int$n rounded = (nudged >> (shift - 1)) + (1 + 2 * zero) >> 1;
  const int$n scaled = shifts ? rounded : shift > 0 ? rounded : product + zero;
  return CLAMP(scaled, (int$n)(lowest), (int$n)(highest));
}
