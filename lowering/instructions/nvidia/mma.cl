#pragma symbols mma_halves mma_bytes mma_tf32 load_fragment
INLINE void mma_halves(CONTEXT_PARAMETERS, float *sums, uint4 left, uint2 right) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}

INLINE void mma_bytes(CONTEXT_PARAMETERS, int *sums, uint4 left, uint2 right) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}

INLINE void mma_tf32(CONTEXT_PARAMETERS, float *sums, float2 upper, float2 lower, float2 right) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(as_uint(upper.x)), "r"(as_uint(lower.x)), "r"(as_uint(upper.y)), "r"(as_uint(lower.y)),
        "r"(as_uint(right.x)), "r"(as_uint(right.y)));
}

INLINE uint4 load_fragment(CONTEXT_PARAMETERS, local const uint4 *row, bool is_transposed) {
  uint x, y, z, w;
  if (is_transposed)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"((uint)(size_t)row) : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x), "=r"(y), "=r"(z), "=r"(w) : "r"((uint)(size_t)row) : "memory");
  return (uint4)(x, y, z, w);
}
