#pragma symbols steps_of_float$n
// x / scale, rounded to a float and then to an integer, with ties going away from zero.
// A GPU's division may be inexact, but one step of Newton's from the rounded inverse is not.
INLINE int$n steps_of_float$n(float$n x, float scale, float inverse) {
  const float most = 0x1p17f * scale;
  const float$n bounded = CLAMP(x, (float$n)(-most), (float$n)(most));
  const float$n estimate = bounded * inverse;
  const float$n quotient = fma(fma(-estimate, (float$n)(scale), bounded), (float$n)(inverse), estimate);
  const float$n nearly_half = 0x1.fffffep-2f;
  return convert_int$n(quotient + (quotient < 0 ? -nearly_half : nearly_half));
}
