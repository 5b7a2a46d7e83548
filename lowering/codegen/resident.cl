// One launch that runs many kernels in turn. Each has become a function of the group that it
// stands for, and a team of this launch's threads takes the place of each of its groups.
#define GAVE_UP 0x80000000u
#define MOST_TRIES 100000  // some 50 ms, which is far longer than any step that is joined
typedef struct { uint arrived, finished; } Meeting;

static inline uint real_thread(void) { return get_local_id(0); }
static inline uint real_group(void) { return get_group_id(0); }
static inline void real_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

static inline __attribute__((always_inline)) void team_barrier(uint threads) {
#if RESIDENT_PTX
  if (threads < RESIDENT_THREADS) {
    const uint team = 1 + real_thread() / threads;
    asm volatile("barrier.sync %0, %1;" :: "r"(team), "r"(threads) : "memory");
    return;
  }
#endif
  real_barrier();
}

// Says that this group has finished a step.
static inline void arrive(global Meeting *meeting) {
  real_barrier();
  if (RESIDENT_GROUPS > 1 && real_thread() == 0) {
#if RESIDENT_PTX
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" :: "l"(meeting) : "memory");
#else
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    atomic_inc(&meeting->arrived);
#endif
  }
}

// Waits until every group has arrived `times` times. OpenCL does not promise that groups run side
// by side, so the wait is bounded: one that runs out tells all others, and the host, to give up.
__attribute__((noinline)) bool meet(global Meeting *meeting, uint times, local uint *verdict) {
  if (RESIDENT_GROUPS == 1) return true;
  uint seen = 0;
  if (real_thread() == 0) {
    for (int tries = 0; tries < MOST_TRIES && seen < times * RESIDENT_GROUPS; tries++)
#if RESIDENT_PTX
      asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(meeting) : "memory");
#else
      seen = atomic_or(&meeting->arrived, 0);
#endif
    if (seen < times * RESIDENT_GROUPS) seen = atomic_or(&meeting->arrived, GAVE_UP) | GAVE_UP;
  }
#if RESIDENT_PTX
  // A barrier that also spreads the news, since the steps may have taken all local memory.
  asm volatile("{ .reg .pred p; setp.ge.u32 p, %0, 0x80000000; bar.red.or.pred p, 0, p;"
               "selp.u32 %0, 0x80000000, 0, p; }" : "+r"(seen) :: "memory");
  return !seen;
#else
  if (real_thread() == 0) *verdict = seen;
  real_barrier();
  return *verdict < GAVE_UP;
#endif
}

// The last group to leave clears the count for the next launch, unless any has given up.
static inline void leave(global Meeting *meeting) {
  if (RESIDENT_GROUPS > 1 && real_thread() == 0 &&
      atomic_inc(&meeting->finished) == RESIDENT_GROUPS - 1)
    atomic_and(&meeting->arrived, GAVE_UP), atomic_xchg(&meeting->finished, 0);
}

#if RESIDENT_PTX
// Starts the next step's weights on their way into the second-level cache. The first warp waits.
__attribute__((noinline)) void fetch_ahead(global const uchar *from, uint bytes) {
  const uint first = 128 * ((real_thread() - 32) * RESIDENT_GROUPS + real_group());
  const uint stride = 128 * (RESIDENT_THREADS - 32) * RESIDENT_GROUPS;
  _Pragma("unroll 1") for (uint at = first; at < bytes; at += stride)
    asm volatile("prefetch.global.L2 [%0];" :: "l"(from + at));
}
#endif

// Shares `count` groups out among `teams` teams of each real group, from the group `first` on.
#define FOR_MY_GROUPS(index, count, threads, teams, first)                                     \
  _Pragma("unroll 1")                                                                          \
  for (uint index = (real_group() + RESIDENT_GROUPS - (first)) % RESIDENT_GROUPS +             \
                    real_thread() / (threads) * RESIDENT_GROUPS;                               \
       real_thread() < (teams) * (threads) && index < (count); index += (teams) * RESIDENT_GROUPS)

#define get_local_id(axis) (real_thread() % TEAM_THREADS)
#define get_group_id(axis) ((axis) == 0 ? own_group.x : (axis) == 1 ? own_group.y : own_group.z)
#define get_global_id(axis) (own_group.x * TEAM_THREADS + get_local_id(0))
#define barrier(fences) team_barrier(TEAM_THREADS)
