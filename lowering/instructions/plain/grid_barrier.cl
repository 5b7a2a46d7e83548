// What the work groups of a joint kernel need to wait for each other.
#define release_increment(count) (mem_fence(CLK_GLOBAL_MEM_FENCE), atomic_inc(count))
#define acquire_load(count) atomic_or(count, 0)

// For each run of `threads` threads. In plain C that must be the whole work group.
#define partial_barrier(threads) real_barrier()

// A barrier that gives all threads the last one's `news`. The others pass false.
static inline bool barrier_sharing(bool news, local uint *word) {
  if (real_thread() == JOINT_THREADS - 1) *word = news;
  real_barrier();
  return *word;
}

// Starts 128 bytes on their way into the cache that all compute units share.
#define prefetch_line(from) (void)0
