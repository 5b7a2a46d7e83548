#pragma symbols round_to_half$suffix
INLINE float$suffix round_to_half$suffix(float$suffix value) {
  float bits[$lanes];
  vstore_half$suffix(value, 0, (half *)bits);
  return vload_half$suffix(0, (const half *)bits);
}
