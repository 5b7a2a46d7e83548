#define release_increment(count) \
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" :: "l"(count) : "memory")

static inline uint acquire_load(global uint *count) {
  uint seen;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(count) : "memory");
  return seen;
}

// PTX has 16 named barriers, and the whole group takes the first.
static inline __attribute__((always_inline)) void partial_barrier(uint threads) {
  if (threads == JOINT_THREADS) real_barrier();
  else asm volatile("barrier.sync %0, %1;" :: "r"(1 + real_thread() / threads), "r"(threads) : "memory");
}

// It needs no `word`, since the steps may have taken all local memory.
static inline bool barrier_sharing(uint news, local uint *word) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, 0, p;"
               "selp.u32 %0, 1, 0, p; }" : "+r"(news) :: "memory");
  return news;
}

#define prefetch_line(from) asm volatile("prefetch.global.L2 [%0];" :: "l"(from))
