#pragma symbols half_rounded_$pairs rescale_once_int$n
// Of the low halves of `x` and `multiplier`. Its high half needs only a shift by `shift - 1`.
INLINE $pairs half_rounded_$pairs($pairs x, $pairs multiplier, $pairs shift, int zero, bool nudges) {
  const $pairs rounding = (1 << 30) + (($pairs)((1 + 2 * zero) * (1L << 30)) << (shift & 31));
  const $pairs product = (x << 32 >> 32) * (multiplier << 32 >> 32) + rounding;
  return nudges ? product - (x & 0x80000000L) : product;
}

// Both roundings of a rescale, and its zero point, as one addition to the product of 64 bits.
// No shift may be 0, or so long that the addition overflows.
INLINE int$n rescale_once_int$n(int$n x, int$n multiplier, int$n shift, int zero, int lowest, int highest) {
  const $pairs a = as_$pairs(x), b = as_$pairs(multiplier), c = as_$pairs(shift);
  // Below zero, ties go down. That can't show where all such results are clamped.
  const $pairs even = half_rounded_$pairs(a, b, c, zero, lowest < zero);
  const $pairs odd = half_rounded_$pairs(a >> 32, b >> 32, c >> 32, zero, lowest < zero);
  const int$n scaled = as_int$n(even >> 32 & 0xffffffffL | odd & ~0xffffffffL) >> (shift - 1);
  return CLAMP(scaled, (int$n)(lowest), (int$n)(highest));
}
