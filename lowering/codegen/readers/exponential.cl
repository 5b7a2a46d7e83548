#pragma symbols exp_float$n
// A CPU driver's own functions take several times as long. Results below 2^-126 become zero.
INLINE float$n exp_float$n(float$n x) {
  const float$n held = CLAMP(x, (float$n)(-88), (float$n)(89));
  // The sum's lowest bits are the result's exponent field, which is 0 and 255 at the clamp's ends.
  const float magic = 0x1.8p23f + 127;
  const float$n shifted = (held * M_LOG2E_F - 0.4999f) + magic, power = shifted - magic;
  // ln 2 comes off in two exact parts. The polynomial is fitted from 0 to ln 2.
  const float$n r = held - power * 0x1.62e4p-1f - power * 0x1.7f7d1cp-20f;
  const float$n high = (r * 0.0019126212f + 0.0078682015f) * r + 0.041855115f;
  const float$n fit = (((high * r + 0.16663188f) * r + 0.50000226f) * r + 1) * r + 1;
  return fit * as_float$n(as_uint$n(shifted) << 23);
}
