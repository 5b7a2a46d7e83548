// NVIDIA's tensor cores, and the asynchronous copies that feed them.
#define SHARED_ADDRESS(pointer) ((uint)(size_t)(pointer))

// Adds a 16x16 block of halves times a 16x8 one to four float sums of each lane.
INLINE void mma(float *sums, const uint *a, uint b0, uint b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The same for 16x8 floats times 8x8. A lane has two terms for rows g and g + 8, and for column g.
INLINE void mma_floats(float *sums, float2 upper, float2 lower, float2 weights) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(as_uint(upper.x)), "r"(as_uint(lower.x)), "r"(as_uint(upper.y)), "r"(as_uint(lower.y)),
        "r"(as_uint(weights.x)), "r"(as_uint(weights.y)));
}

// Four 8x8 blocks of halves. Each lane gives the address of one row.
INLINE void load_fragment(uint *to, uint from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
}

INLINE void load_transposed_fragment(uint *to, uint from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3]) : "r"(from) : "memory");
}

// 16 bytes, or zeros without a read.
INLINE void copy_async(local void *to, global const void *from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :: "r"(SHARED_ADDRESS(to)), "l"(from), "r"(exists ? 16 : 0) : "memory");
}
INLINE void copy_async_through_cache(local void *to, global const void *from, bool exists) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
               :: "r"(SHARED_ADDRESS(to)), "l"(from), "r"(exists ? 16 : 0) : "memory");
}
#define COMMIT_COPIES asm volatile("cp.async.commit_group;")
#define AWAIT_COPIES(pending) asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory")
