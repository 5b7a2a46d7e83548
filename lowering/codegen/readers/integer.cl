#pragma symbols safe_divisor_$T divide_$T floor_remainder_$T floor_divide_$T power_$T
// Division by 0, and of the lowest integer by -1, would trap on a CPU.
INLINE $T safe_divisor_$T($T b) { return b == 0 || b == -1 ? ($T)(1) : b; }

INLINE $T divide_$T($T a, $T b) {
  return b == 0 ? ($T)(0) : b == -1 ? as_$T(-as_u$T(a)) : a / safe_divisor_$T(b);
}

INLINE $T floor_remainder_$T($T a, $T b) {
  return FLOOR_REMAINDER(a % safe_divisor_$T(b), b, ($T)(0));
}

INLINE $T floor_divide_$T($T a, $T b) {
  const $T rest = a % safe_divisor_$T(b);
  return divide_$T(a, b) - (rest != 0 && (rest ^ b) < 0 ? ($T)(1) : ($T)(0));
}

INLINE $T power_$T($T a, $T b) {
  u$T result = 1, base = as_u$T(a);
  for (int bit = 0; bit < 63; bit++, b >>= 1, base *= base)
    result *= (b & 1) != 0 ? base : (u$T)(1);
  return b < 0 ? ($T)(0) : as_$T(result);
}
