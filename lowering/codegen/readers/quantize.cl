#pragma symbols steps_of_$T
// x / scale, rounded to a float and then to an integer, with ties going away from zero.
// A GPU's division may be inexact, but one step of Newton's from the rounded inverse is not.
INLINE $R steps_of_$T($T x, float scale, float inverse) {
  const float most = 0x1p17f * scale;
  const $T bounded = CLAMP(x, ($T)(-most), ($T)(most));
  const $T estimate = bounded * inverse;
  const $T quotient = fma(fma(-estimate, ($T)(scale), bounded), ($T)(inverse), estimate);
  const $T nearly_half = 0x1.fffffep-2f;
  return convert_$R(quotient + (quotient < 0 ? -nearly_half : nearly_half));
}
