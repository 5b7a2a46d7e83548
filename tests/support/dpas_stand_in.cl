// Intel's matrix instruction as its specification defines it, for a device that has only sub-groups.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define intel_sub_group_f16_f16_matrix_mad_k16 stand_in

float8 __attribute__((overloadable)) stand_in(int8 a, int8 b, float8 sums) {
  for (int k = 0; k < 16; k++) {
    const half16 pairs = as_half16(intel_sub_group_shuffle(a, k / 2));
    sums += convert_float8(k % 2 ? pairs.odd : pairs.even) * (float)as_half16(b)[k];
  }
  return sums;
}

float8 __attribute__((overloadable)) stand_in(short8 a, int8 b, float8 sums) {
  for (int k = 0; k < 16; k++)
    sums += convert_float8(as_half8(intel_sub_group_shuffle(as_int4(a), k))) * (float)as_half16(b)[k];
  return sums;
}
