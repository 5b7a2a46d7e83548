// One product by an instruction, whose feature's name is defined ahead of this text.
// x holds 32 rows of 64 floats. Each of 32 threads writes 1 if all its sums are right.
#if defined(arm_dot)
// The feature has the name of a function of the extension, which this test does not call.
#undef arm_dot
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define ADD_DOT(a, b, sum) arm_dot_acc(a, b, sum)
#elif defined(qcom_dot)
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
#define ADD_DOT(a, b, sum) qcom_dot8_acc(as_uint(b), as_uint(a), sum)
#define UNSIGNED_INPUT
#elif defined(sdot4)
#define ADD_DOT(a, b, sum) __builtin_amdgcn_sdot4(as_int(a), as_int(b), sum, false)
#elif defined(sudot4)
#define ADD_DOT(a, b, sum) __builtin_amdgcn_sudot4(true, as_int(a), true, as_int(b), sum, false)
#elif defined(khr_dot)
#define ADD_DOT(a, b, sum) sum + dot_4x8packed_ss_int(as_uint(a), as_uint(b))
#endif

#ifdef ADD_DOT
kernel void matrix_product(global const float *x, global float *y) {
  global const float *row = x + 64 * get_local_id(0);
  int sum = -7, answer = -7;
  for (int i = 0; i < 8; i++) {
    const char4 a = convert_char4_sat(100 * vload4(i, row));
    const char4 b = convert_char4_sat(100 * vload4(i + 8, row));
    sum = ADD_DOT(a, b, sum);
#ifdef UNSIGNED_INPUT
    const int4 products = convert_int4(as_uchar4(a)) * convert_int4(b);
#else
    const int4 products = convert_int4(a) * convert_int4(b);
#endif
    answer += products.x + products.y + products.z + products.w;
  }
  y[get_local_id(0)] = sum == answer;
}
#else
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Small whole numbers, so that every sum is exact.
#define A(row, k) rint(4 * x[(row) * 64 + (k)])
#define B(k, column) A(16 + (column), k)

#if defined(wmma11) || defined(wmma12)
#define ATTRIBUTES
#else
#ifdef dpas8
#define LANES 8
#define TERMS int8
#else
#define LANES 16
#define TERMS short8
#endif
#define ATTRIBUTES __attribute__((intel_reqd_sub_group_size(LANES)))
float8 __attribute__((overloadable)) intel_sub_group_f16_f16_matrix_mad_k16(TERMS a, int8 b, float8 sums);
#endif

kernel __attribute__((reqd_work_group_size(32, 1, 1))) ATTRIBUTES
void matrix_product(global const float *x, global float *y) {
  const float8 start = (float8)(0, 1, 2, 3, 4, 5, 6, 7);
  half a[16], b[16];
  float sums[8];
#if defined(wmma11)
  const int column = get_local_id(0) % 16, first_row = get_local_id(0) / 16, row_step = 2;
  for (int k = 0; k < 16; k++) a[k] = A(column, k), b[k] = B(k, column);
  vstore8(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32(vload16(0, a), vload16(0, b), start), 0, sums);
#elif defined(wmma12)
  const int column = get_local_id(0) % 16, first_row = get_local_id(0) / 16 * 8, row_step = 1;
  for (int k = 0; k < 8; k++) a[k] = A(column, first_row + k), b[k] = B(first_row + k, column);
  vstore8(__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(vload8(0, a), vload8(0, b), start), 0, sums);
#else
  const int column = get_sub_group_local_id(), first_row = 0, row_step = 1, share = 16 / LANES;
  for (int i = 0; i < 8 * share; i++) a[i] = A(i / share, column * share + i % share);
  for (int k = 0; k < 16; k++) b[k] = B(k, column);
#if LANES == 8
  const TERMS rows = as_int8(vload16(0, a));
#else
  const TERMS rows = as_short8(vload8(0, a));
#endif
  vstore8(intel_sub_group_f16_f16_matrix_mad_k16(rows, as_int8(vload16(0, b)), start), 0, sums);
#endif

  bool is_right = true;
  _Pragma("unroll") for (int i = 0; i < 8; i++) {
    float answer = i;
    for (int k = 0; k < 16; k++) answer += A(first_row + i * row_step, k) * B(k, column);
    is_right &= sums[i] == answer;
  }
  y[get_local_id(0)] = is_right;
}
#endif
