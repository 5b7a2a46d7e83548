// x86 keeps loads in order, so only the compiler has to be told.
static inline uint acquire_load(global uint *count) {
  const uint seen = *(volatile global uint *)count;
  __asm__ volatile("" ::: "memory");
  return seen;
}

// Linux keeps it in the low bits of a register that comes with the clock.
static inline uint core_number(void) {
  uint number;
  __asm__ volatile("rdtscp" : "=c"(number) :: "eax", "edx");
  return number & 0xfff;
}

// Leaves the core to its other hardware thread for a moment.
#define pause_core() __asm__ volatile("pause")
