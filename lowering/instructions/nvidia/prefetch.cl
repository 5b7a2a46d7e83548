// NVIDIA's prefetch instruction does not fill the first-level cache; an asynchronous copy does.
#define prefetch_sector(from)                             \
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" \
               :: "r"((uint)(size_t)(sink + get_local_id(0) % 32)), "l"((size_t)(from) & ~3UL))
#define AWAIT_PREFETCHES asm volatile("cp.async.wait_all;")
