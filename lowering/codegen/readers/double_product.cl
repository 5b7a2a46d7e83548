#pragma symbols double_product_$T
// Rounds x times a double as doubles do, without any: first to 53 bits, and then to an integer,
// with ties going away from zero. It saturates far beyond 16 bits.
INLINE int double_product_$T($T x, int high, int low) {
  const u$T size = abs(x);
  const int zeros = clz(size);
  const u$T shifted = size << zeros;
  const uint upper = 0x80000000 | (uint)high << 11 | (uint)low >> 21, lower = (uint)low << 11;
#if $is_long
  const ulong product = mul_hi(shifted, upsample(upper, lower));
  const uint top = product + (product >> 63 ? 1024 : 512) >> 32;
#else
  const uint first = shifted * upper, middle = first + mul_hi(shifted, lower);
  const uint leading = mul_hi(shifted, upper) + (middle < first);
  const uint top = leading + (middle + (leading >> 31 ? 1024 : 512) < middle);
#endif
  const int places = 1022 - 32 * $is_long + zeros - (high >> 20);
  const int whole = places > 32 ? 0 : places < 8 ? 1 << 24 : (top >> (places - 1)) + 1 >> 1;
  return x < 0 ? -whole : x > 0 ? whole : 0;
}
