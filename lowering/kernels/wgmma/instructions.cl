// Hopper's products. Four warps start one together, and it reads both operands from local memory
// while they go on. An operand is rows of eight pieces of 16 bytes, and starts at a multiple of 1024.
typedef uint Operand;
#define OPERAND(pointer) (SHARED_ADDRESS(pointer) / 16)

INLINE ulong described(Operand operand) {
  const uint swizzles_rows = 1u << 30, eight_rows = 64;
  return as_ulong((uint2)(operand, swizzles_rows | eight_rows));
}

// Tells the assembler that a value is the same in all of a warp, as an operand must be.
INLINE uint uniform(uint value) {
  asm volatile("shfl.sync.idx.b32 %0, %0, 0, 31, -1;" : "+r"(value));
  return value;
}

// Two pieces of each of 64 rows of `left`, times those of each row of `right`.
INLINE void multiply(float *sums, Operand left, Operand right, bool adds) {
  asm volatile(SM_90A "{ .reg .pred p; setp.ne.u32 p, %$last, 0; "
               "wgmma.mma_async.sync.aligned.$shape {$registers}, $operands; }"
               : $sums
               : "l"(described(left)), "l"(described(right)), "r"((uint)adds));
}

#define SHOW_TO_PRODUCTS asm volatile("fence.proxy.async.shared::cta;" ::: "memory")
#define START_PRODUCTS(sums) asm volatile(SM_90A "wgmma.fence.sync.aligned;" : $sums :: "memory")
#define COMMIT_PRODUCTS asm volatile(SM_90A "wgmma.commit_group.sync.aligned;" ::: "memory")
#define AWAIT_PRODUCTS(sums) \
  asm volatile(SM_90A "wgmma.wait_group.sync.aligned 0;" : $sums :: "memory")
