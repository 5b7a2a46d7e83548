#pragma symbols exp_float$n
// A CPU driver's own functions take several times as long. Results below 2^-126 become zero.
INLINE float$n exp_float$n(float$n x) {
  const float$n held = CLAMP(x, (float$n)(-87.3f), (float$n)(89));
  // The sum's lowest bits are the nearest power of two, and ln 2 comes off in two exact parts.
  const float$n shifted = held * M_LOG2E_F + 0x1.8p23f, power = shifted - 0x1.8p23f;
  const float$n r = held - power * 0x1.62e4p-1f - power * 0x1.7f7d1cp-20f;
  const float$n high = ((r * (1.0f / 5040) + 1.0f / 720) * r + 1.0f / 120) * r + 1.0f / 24;
  const float$n series = (((high * r + 1.0f / 6) * r + 0.5f) * r + 1) * r + 1;
  const uint$n biased = as_uint$n(shifted) - (0x4b400000 - 2 * 127), part = biased >> 1;
  const float$n result = series * as_float$n(part << 23) * as_float$n((biased - part) << 23);
  return x < -87.3f ? (float$n)(0) : result;
}
