#pragma symbols Terms Share dpas
#if DPAS_VERSION == 8
typedef int8 Terms;
typedef int Share;
#else
typedef short8 Terms;
typedef short Share;
#endif
// Told so, the compiler keeps one copy of a sub-group's addresses, and does not spill.
#undef same_in_warp
#define same_in_warp(value) sub_group_broadcast((uint)(value), 0)

// Older compilers know the function, but don't declare it.
float8 __attribute__((overloadable)) intel_sub_group_f16_f16_matrix_mad_k16(Terms a, int8 b, float8 sums);

INLINE float8 dpas(CONTEXT_PARAMETERS, Terms a, int8 b, float8 sums) {
  return intel_sub_group_f16_f16_matrix_mad_k16(a, b, sums);
}
