// One launch in which a CPU's cores run many kernels in turn. The work groups of those kernels are
// its items, numbered through the whole launch. A core waits only for items that others have
// begun, so one that starts late, or never runs beside the others, holds nobody up.
#define CORES JOINT_GROUPS
#define GAVE_UP 0x80000000u
#define EAGER_TICKS 100000u  // some 30 us. After that, the awaited thread may have lost its core
#define LONGEST_GAP 30000000u  // so that a process that was stopped has not waited all that time
#define MOST_TICKS 3000000000u  // about a second

// The items of each kernel are cut into one share for each core, with cache lines of its own.
typedef struct { uint next, is_owned; } __attribute__((aligned(SHARE_BYTES))) Share;
typedef struct { uint done, finished; Share shares[CORES]; } GridBarrier;
typedef struct { uint own_share, empty_shares, done, item; } Core;

// A core that gets the same share in each launch finds its weights in its own cache.
static inline Core enter(global GridBarrier *grid) {
  uint share = core_number() % CORES;
  for (int tries = 1; tries < CORES && atomic_xchg(&grid->shares[share].is_owned, 1); tries++)
    share = (share + 1) % CORES;
  return (Core){share, 0, 0, 0};
}

// Takes one of the `count` items from `first` on, if any is left. A core begins with its own share,
// whose inputs it has mostly written itself, and then helps with the others.
__attribute__((noinline)) bool take(global GridBarrier *grid, Core *core, uint first, uint count) {
  while (core->empty_shares < CORES) {
    const ulong share = (core->own_share + core->empty_shares) % CORES;
    global uint *next = &grid->shares[share].next;
    const uint seen = acquire_load(next);
    const uint start = first + (share * count + CORES - 1) / CORES;
    const uint item = max(seen, start);
    if (item >= first + ((share + 1) * count + CORES - 1) / CORES) {
      core->empty_shares++;
    } else if (atomic_cmpxchg(next, seen, item + 1) == seen) {
      core->item = item - first;
      core->done++;
      return true;
    }
  }
  if (core->done) atomic_add(&grid->done, core->done);
  core->done = core->empty_shares = 0;
  return false;
}

// Waits until so many items are done. A wait that runs out tells all others, and the host.
__attribute__((noinline)) bool await_items(global GridBarrier *grid, uint count) {
  for (uint waited = 0, before = ticks(); waited < MOST_TICKS;) {
    const uint done = acquire_load(&grid->done);
    if (done >= count) return done < GAVE_UP;
    pause_core();
    if (waited > EAGER_TICKS) yield_core();
    const uint now = ticks(), gap = now - before;
    waited += min(gap, LONGEST_GAP);
    before = now;
  }
  atomic_or(&grid->done, GAVE_UP);
  return false;
}

// The last core to leave clears the counts for the next launch.
static inline void leave(global GridBarrier *grid) {
  if (atomic_inc(&grid->finished) < CORES - 1) return;
  for (int share = 0; share < CORES; share++) grid->shares[share].next = grid->shares[share].is_owned = 0;
  grid->done = grid->finished = 0;
}
