#pragma symbols doubling_product_$T rescale_$T
// x * multiplier / 2**31, with ties going up.
INLINE $T doubling_product_$T($T x, $T multiplier) {
#if $in_pairs
  // A CPU has one instruction that multiplies the even lanes of two vectors into 64 bits.
  const $pairs a = as_$pairs(x), b = as_$pairs(multiplier);
  const $pairs even = (a << 32 >> 32) * (b << 32 >> 32) + (1 << 30);
  const $pairs odd = (a >> 32) * (b >> 32) + (1 << 30);
  return as_$T(even >> 31 & 0xffffffffL | odd << 1 & ~0xffffffffL);
#else
  return $lane_by_lane;
#endif
}

// `shifts` promises that no shift is 0. The flags and the bounds are constants.
INLINE $T rescale_$T($T x, $T multiplier, $T shift, bool shifts, int zero, int lowest, int highest) {
  const $T product = doubling_product_$T(x, multiplier);
  // Below zero, ties go down. That can't show where all such results are clamped.
  const $T nudged = lowest < zero ? product + (product >> 31) : product;
  const $T rounded = (nudged >> (shift - 1)) + (1 + 2 * zero) >> 1;
  const $T scaled = shifts ? rounded : shift > 0 ? rounded : product + zero;
  return CLAMP(scaled, ($T)(lowest), ($T)(highest));
}
