// An operand starts at a multiple of 1024 bytes, and is named by its address over 16.
#pragma symbols Operand Descriptor descriptor_of same_in_warp wgmma
typedef uint Operand;
typedef ulong Descriptor;
#define OPERAND(pointer) ((uint)(size_t)(pointer) / 16)

INLINE Descriptor descriptor_of(Operand rows, uint piece) {
  const uint swizzles_rows = 1u << 30, eight_rows = 64;
  return as_ulong((uint2)(rows + piece, swizzles_rows | eight_rows));
}

// Tells the assembler that a value is the same in all of a warp, as an operand must be.
INLINE uint same_in_warp(uint value) {
  asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
  return value;
}

INLINE void wgmma(Total *sums, Descriptor left, Descriptor right, bool adds) {
  asm volatile(SM_90A "{ .reg .pred p; setp.ne.u32 p, %$adds, 0; "
               "wgmma.mma_async.sync.aligned.$shape {$registers}, $operands; }"
               : $sums : "l"(left), "l"(right), "r"((uint)adds));
}

#define SHOW_TO_PRODUCTS asm volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define START_PRODUCTS(sums) asm volatile(SM_90A "wgmma.fence.sync.aligned;" : $sums :: "memory")
#define COMMIT_PRODUCTS asm volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(sums) \
  asm volatile(SM_90A "wgmma.wait_group.sync.aligned 0;" : $sums :: "memory")
