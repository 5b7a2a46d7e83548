#pragma symbols leading_of rest_of rest_of_finite
// What a kernel needs to multiply floats as three products of TF32.
// Tensor cores read the leading 11 bits of a float, and these are the rest. It is zero only for a
// zero, and has the float's sign, so that the three products with an infinity add up to one.
INLINE float4 leading_of(float4 whole) { return as_float4(as_uint4(whole) & 0xffffe000); }
INLINE float4 rest_of(float4 whole) {
  const float4 leading = leading_of(whole);
  return whole == leading ? leading * 0x1p-30f : whole - leading;
}
INLINE float4 rest_of_finite(float4 whole) { return fma(leading_of(whole), -0x1.fffffep-1f, whole); }
