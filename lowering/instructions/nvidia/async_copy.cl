#pragma symbols copy_async copy_async_through_cache
INLINE void copy_async(local void *to, global const void *from, bool exists) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
               :: "r"((uint)(size_t)to), "l"(from), "r"(exists ? 16 : 0) : "memory");
}
INLINE void copy_async_through_cache(local void *to, global const void *from, bool exists) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;"
               :: "r"((uint)(size_t)to), "l"(from), "r"(exists ? 16 : 0) : "memory");
}
#define COMMIT_COPIES asm volatile("cp.async.commit_group;")
#define AWAIT_COPIES(pending_batches) \
  asm volatile("cp.async.wait_group %0;" :: "n"(pending_batches) : "memory")

// NVIDIA's compiler loses the `unroll 1` of a loop that tests whether a next stage comes. It then
// unrolls all stages, and its assembler takes minutes over them. It can't without their count.
#define HIDE_COUNT(count) asm volatile("" : "+r"(count))
