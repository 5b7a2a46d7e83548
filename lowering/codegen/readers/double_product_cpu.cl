#pragma symbols double_product_$T
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// x times a double, rounded to an integer with ties going away from zero. It saturates far beyond
// 16 bits. PoCL's own conversions of such wide vectors would be calls.
INLINE $R double_product_$T($T x, $R high, $R low) {
  const $longs bits = __builtin_convertvector(high, $longs) << 32 |
                      __builtin_convertvector(low, $longs) & 0xffffffffL;
  const $doubles product = __builtin_convertvector(x, $doubles) * as_$doubles(bits);
  const $doubles bounded = CLAMP(product, ($doubles)(-0x1p24), ($doubles)(0x1p24));
  const $doubles nearly_half = 0x1.fffffffffffffp-2;
  return __builtin_convertvector(bounded + (bounded < 0 ? -nearly_half : nearly_half), $R);
}
