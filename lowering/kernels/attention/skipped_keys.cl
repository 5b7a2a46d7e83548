#pragma symbols with_skipped_keys
// A key that the mask hides has the score FILL. It is skipped, which is right unless the scores that
// show are as low. So this corrects `mean`, four elements of the result from `d` on, whose `sum` of
// weights under the score `highest` took in the keys from `first` up to `end`.
INLINE float4 with_skipped_keys(CONTEXT_PARAMETERS, int b, int t, int h, int d, float4 mean,
                                float highest, float sum, int first, int end) {
  if (highest > WEIGHTLESS_FILL_ABOVE) return mean;
  const int g = h / QUERIES_A_KEY, last = VALUE_DEPTH - 1;
  float4 total = 0;
  int count = 0;
  _Pragma("unroll 1") for (int key = 0; key < KEYS; key++) {
    if ((key >= first && key < end) || is_shown(b, t, h, key)) continue;
    total += (float4)(value1(b, key, g, d), value1(b, key, g, min(d + 1, last)),
                      value1(b, key, g, min(d + 2, last)), value1(b, key, g, min(d + 3, last)));
    count++;
  }
  if (count == 0) return mean;
  const float top = fmax(highest, FILL);
  const float taken = sum * exp(highest - top), weight = exp(FILL - top);
  if (taken != 0) total = taken * mean + weight * total;
  return total / (taken != 0 ? taken + weight * count : count);
}
#define WITH_SKIPPED_KEYS(mean, b, t, h, d, highest, sum, first, end) \
  with_skipped_keys(CONTEXT, b, t, h, d, mean, highest, sum, first, end)
