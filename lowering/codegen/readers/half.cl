#pragma symbols round_to_half$n
INLINE float$n round_to_half$n(float$n value) {
  float bits[$lanes];
  vstore_half$n(value, 0, (half *)bits);
  return vload_half$n(0, (const half *)bits);
}
