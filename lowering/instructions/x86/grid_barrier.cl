// x86 keeps loads in order, so only the compiler has to be told.
static inline uint acquire_load(global uint *count) {
  const uint seen = *(volatile global uint *)count;
  __asm__ volatile("" ::: "memory");
  return seen;
}

// Leaves the core to its other hardware thread for a moment.
#define pause_core() __asm__ volatile("pause")
