#pragma symbols double_product_$T
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
// x times a double, rounded to an integer with ties going away from zero. It saturates far beyond
// 16 bits. PoCL's own conversions of such wide vectors would be calls.
INLINE int$n double_product_$T($T x, int$n high, int$n low) {
  const long$n bits = __builtin_convertvector(high, long$n) << 32 |
                      __builtin_convertvector(low, long$n) & 0xffffffffL;
  const double$n product = __builtin_convertvector(x, double$n) * as_double$n(bits);
  const double$n bounded = CLAMP(product, (double$n)(-0x1p24), (double$n)(0x1p24));
  const double$n nearly_half = 0x1.fffffffffffffp-2;
  return __builtin_convertvector(bounded + (bounded < 0 ? -nearly_half : nearly_half), int$n);
}
