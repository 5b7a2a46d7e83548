#pragma symbols mma_vectors Fragment_floats Weights_floats load_floats multiply_floats vector_of_floats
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
typedef uint4 Fragment_floats;
typedef struct { uint4 left, right; } Weights_floats;
#define PITCH_floats ((HALF_WEIGHTS ? 1 : 2) * SUBGROUP_SIZE)
INLINE Weights_floats load_floats(global const uint4 *from) {
  return (Weights_floats){from[0], HALF_WEIGHTS ? (uint4)(0) : from[SUBGROUP_SIZE]};
}

INLINE void multiply_floats(CONTEXT_PARAMETERS, float *sums, float4 upper, float4 lower, Weights_floats w) {
#if HALF_WEIGHTS
  // Half a last place on average, so that the cut leans to neither side. It changes no half.
  const float rounding = 1 + 0x1.7p-12f;
  mma_vectors(CONTEXT, sums, upper * rounding, lower * rounding,
              unpack_half4(w.left.lo), unpack_half4(w.left.hi));
#else
  const float4 left = as_float4(w.left), right = as_float4(w.right);
  mma_vectors(CONTEXT, sums, upper, lower, left, right);
  mma_vectors(CONTEXT, sums + 8, rest_of(upper), rest_of(lower), left, right);
  mma_vectors(CONTEXT, sums + 8, upper, lower, rest_of_finite(left), rest_of_finite(right));
#endif
}

INLINE float4 vector_of_floats(const float *sums, int row) {
#define SUMS_FROM(i) (float4)(sums[i], sums[i + 1], sums[i + 4], sums[i + 5])
  return HALF_WEIGHTS ? SUMS_FROM(2 * row) : SUMS_FROM(2 * row) + SUMS_FROM(2 * row + 8);
}
