// A warp's matrix products. Here all threads of the work group must call.
// Lane 4 * g + t holds the sums of rows g and g + 8, in columns 2t and 2t + 1.
#pragma symbols add_warp_products mma_halves mma_bytes mma_tf32 load_fragment
#define OF_LANE(lane) ((local float4 *)exchange + 3 * (get_local_id(0) / 32 * 32 + (lane)))

// Each lane has some terms of row g, of row g + 8, and of column g.
INLINE void add_warp_products(CONTEXT_PARAMETERS, float *sums, float4 upper, float4 lower, float4 right) {
  const uint lane = get_local_id(0) % 32, g = lane / 4, t = lane % 4;
  OF_LANE(lane)[0] = upper;
  OF_LANE(lane)[1] = lower;
  OF_LANE(lane)[2] = right;
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint i = 0; i < 4; i++)
    UNROLL for (uint k = 0; k < 4; k++) {
      const float4 terms = OF_LANE(4 * g + k)[i / 2] * OF_LANE(4 * (2 * t + i % 2) + k)[2];
      sums[i] += terms.x + terms.y + terms.z + terms.w;
    }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Adds 16x16 halves times 16x8. A lane has terms 2t and 2t + 1, and then those eight further on.
// The words of `left` are for rows g and g + 8 in turn.
INLINE void mma_halves(CONTEXT_PARAMETERS, float *sums, uint4 left, uint2 right) {
  add_warp_products(CONTEXT, sums, unpack_half4(left.xz), unpack_half4(left.yw), unpack_half4(right));
}

// Adds 16x32 signed bytes times 32x8. They lie as halves do, with four to a word.
INLINE void mma_bytes(CONTEXT_PARAMETERS, int *sums, uint4 left, uint2 right) {
  const uint lane = get_local_id(0) % 32, g = lane / 4, t = lane % 4;
  local uint2 *mine = (local uint2 *)OF_LANE(lane);
  mine[0] = left.xz;
  mine[1] = left.yw;
  mine[2] = right;
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (uint i = 0; i < 4; i++)
    _Pragma("unroll 1") for (uint k = 0; k < 32; k++) {
      local const char *row = (local const char *)OF_LANE(4 * g + k / 8) + i / 2 * 8;
      local const char *column = (local const char *)OF_LANE(4 * (2 * t + i % 2) + k / 8) + 16;
      sums[i] += row[k % 8] * column[k % 8];
    }
  barrier(CLK_LOCAL_MEM_FENCE);
}

// Adds 16x8 floats times 8x8, by the leading 11 bits of each. A lane has two of the terms.
#define TF32(terms) (float4)(as_float2(as_uint2(terms) & 0xffffe000), 0, 0)
INLINE void mma_tf32(CONTEXT_PARAMETERS, float *sums, float2 upper, float2 lower, float2 right) {
  add_warp_products(CONTEXT, sums, TF32(upper), TF32(lower), TF32(right));
}

// Four 8x8 matrices of halves. Each lane points at one row, and gets elements 2t and 2t + 1 of each
// matrix's row g, or of its column g.
INLINE uint4 load_fragment(CONTEXT_PARAMETERS, local const uint4 *row, bool is_transposed) {
  const uint lane = get_local_id(0) % 32, g = lane / 4, t = lane % 4;
  *(local uint4 *)OF_LANE(lane) = *row;
  barrier(CLK_LOCAL_MEM_FENCE);
#define ELEMENT(matrix, i) \
  (((local uint *)OF_LANE(8 * (matrix) + (is_transposed ? 2 * t + (i) : g)))[is_transposed ? g / 2 : t] \
   >> 16 * (is_transposed ? g % 2 : (i)) & 0xffff)
#define WORD(matrix) (ELEMENT(matrix, 0) | ELEMENT(matrix, 1) << 16)
  const uint4 words = (uint4)(WORD(0), WORD(1), WORD(2), WORD(3));
  barrier(CLK_LOCAL_MEM_FENCE);
  return words;
}
