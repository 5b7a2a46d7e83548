// x86 keeps loads in order, so only the compiler has to be told.
static inline uint acquire_load(global uint *count) {
  const uint seen = *(volatile global uint *)count;
  __asm__ volatile("" ::: "memory");
  return seen;
}

// The low half of a clock that ticks at the CPU's nominal rate.
static inline uint ticks(void) {
  uint low;
  __asm__ volatile("rdtsc" : "=a"(low) :: "edx");
  return low;
}

// Linux keeps it in the low bits of a register that comes with the clock.
static inline uint core_number(void) {
  uint number;
  __asm__ volatile("rdtscp" : "=c"(number) :: "eax", "edx");
  return number & 0xfff;
}

// Leaves the core to its other hardware thread for a moment.
#define pause_core() __asm__ volatile("pause")

// Lets Linux run another thread on this core, if any is ready.
static inline void yield_core(void) {
#if defined(__linux__) && defined(__x86_64__)
  long sched_yield = 24;
  __asm__ volatile("syscall" : "+a"(sched_yield) :: "rcx", "r11", "memory");
#endif
}
