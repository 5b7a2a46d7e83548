#pragma symbols mma_vectors multiply_floats
// Blocks of 16x16x16 on the tensor cores, from inputs that are floats. They read the leading 11 bits
// of each. That is as much as a half has, and in f32 two more products supply the rest.
INLINE void mma_vectors(CONTEXT_PARAMETERS, float *sums, float4 upper, float4 lower,
                        float4 left, float4 right) {
  mma_tf32(CONTEXT, sums, upper.lo, lower.lo, left.lo);
  mma_tf32(CONTEXT, sums + 4, upper.lo, lower.lo, right.lo);
  mma_tf32(CONTEXT, sums, upper.hi, lower.hi, left.hi);
  mma_tf32(CONTEXT, sums + 4, upper.hi, lower.hi, right.hi);
}

// A lane has four weights for each half of a block's columns.
INLINE void multiply_floats(CONTEXT_PARAMETERS, float *sums, float4 upper, float4 lower, const uint4 *w) {
#if HALF_WEIGHTS
  // Half a last place on average, so that the cut leans to neither side. It changes no half.
  const float rounding = 1 + 0x1.7p-12f;
  mma_vectors(CONTEXT, sums, upper * rounding, lower * rounding,
              unpack_half4(w[0].lo), unpack_half4(w[0].hi));
#else
  const float4 left = as_float4(w[0]), right = as_float4(w[1]);
  mma_vectors(CONTEXT, sums, upper, lower, left, right);
  mma_vectors(CONTEXT, sums + 8, rest_of(upper), rest_of(lower), left, right);
  mma_vectors(CONTEXT, sums + 8, upper, lower, rest_of_finite(left), rest_of_finite(right));
#endif
}
