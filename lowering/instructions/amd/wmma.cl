#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma symbols wmma
#if WMMA_VERSION == 11
INLINE float8 wmma(CONTEXT_PARAMETERS, uint8 a, uint8 b, float8 sums) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(as_half16(a), as_half16(b), sums);
}
#else
INLINE float8 wmma(CONTEXT_PARAMETERS, uint4 a, uint4 b, float8 sums) {
  return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(as_half8(a), as_half8(b), sums);
}
#endif
