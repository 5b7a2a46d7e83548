// One launch that runs many kernels in turn. Each has become a function of the work group that it
// stands for, and a run of this launch's threads acts as each of those virtual groups.
#define GAVE_UP 0x80000000u
#define MOST_TRIES 100000  // some 50 ms, which is far longer than any step that is joined
#define WAITER (JOINT_THREADS - 1)  // the thread that is least likely to have work in a step
typedef struct { uint arrived, finished; } GridBarrier;

// Says that this group has finished a step.
static inline void arrive(global GridBarrier *grid) {
  real_barrier();
  if (JOINT_GROUPS > 1 && real_thread() == WAITER) release_increment(&grid->arrived);
}

// Waits until every group has arrived `times` times. OpenCL does not promise that groups run side
// by side, so the wait is bounded: one that runs out tells all others, and the host, to give up.
static inline __attribute__((always_inline))
bool await_all(global GridBarrier *grid, uint times, local uint *word) {
  if (JOINT_GROUPS == 1) return true;
  uint seen = 0;
  if (real_thread() == WAITER) {
    _Pragma("unroll 1") for (int tries = 0; tries < MOST_TRIES && seen < times * JOINT_GROUPS; tries++)
      seen = acquire_load(&grid->arrived);
    if (seen < times * JOINT_GROUPS) seen = atomic_or(&grid->arrived, GAVE_UP) | GAVE_UP;
  }
  return !barrier_sharing(seen >= GAVE_UP, word);
}

// A step waits once, between the prologue and the body of its first virtual group. Threads that
// have no group come to that barrier from another place, which plain C does not allow.
typedef struct { global GridBarrier *grid; uint times; bool has_passed; } GridWait;

static inline __attribute__((always_inline)) bool await_inputs(GridWait *wait) {
#if WAITS_IN_STEPS
  if (wait->times) wait->has_passed = await_all(wait->grid, wait->times, 0);
  wait->times = 0;
#endif
  return wait->has_passed;
}

// The last group to leave clears the count for the next launch, unless any has given up.
static inline void leave(global GridBarrier *grid) {
  if (JOINT_GROUPS == 1 || real_thread() > 0) return;
  if (atomic_inc(&grid->finished) == JOINT_GROUPS - 1) {
    atomic_and(&grid->arrived, GAVE_UP);
    atomic_xchg(&grid->finished, 0);
  }
}

// Starts the next step's weights on their way, while the last sub-group sees to the barrier.
__attribute__((noinline)) void prefetch_weights(global const uchar *from, uint bytes) {
  const uint first = 128 * (real_thread() * JOINT_GROUPS + real_group());
  const uint stride = 128 * PREFETCHING_THREADS * JOINT_GROUPS;
  _Pragma("unroll 1") for (uint at = first; at < bytes; at += stride) prefetch_line(from + at);
}

// Shares out `count` virtual groups, `at_once` to each real one, from the real group `first` on.
#define FOR_MY_GROUPS(index, count, at_once, first)                          \
  _Pragma("unroll 1")                                                        \
  for (uint index = (real_group() + JOINT_GROUPS - (first)) % JOINT_GROUPS + \
                    real_thread() / STEP_THREADS * JOINT_GROUPS;             \
       real_thread() < (at_once) * STEP_THREADS && index < (count);          \
       index += (at_once) * JOINT_GROUPS)

#define get_local_id(axis) (real_thread() % STEP_THREADS)
#define get_global_id(axis) (own_group.x * STEP_THREADS + get_local_id(0))
#define barrier(fences) partial_barrier(STEP_THREADS)
