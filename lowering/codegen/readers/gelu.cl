#pragma symbols gelu_float$n
// The normal distribution's tail is exp(-x^2 / 2) times a smooth function, here a fitted one.
INLINE float$n gelu_float$n(float$n x) {
  const float$n t = $reciprocal(1.0f + (x < 0.0f ? -x : x) * (0.5f * M_SQRT1_2_F));
  float$n fit = ((0.007128779f * t - 0.06673817f) * t + 0.22585921f) * t - 0.3493261f;
  fit = ((fit * t + 0.22177055f) * t - 0.05470189f) * t + 0.11453266f;
  fit = ((fit * t + 0.11897858f) * t + 0.14146584f) * t + 0.14103054f;
  const float$n tail = fit * t * $exp(-0.5f * x * x);
  return x * (x < 0.0f ? tail : 1.0f - tail);
}
