// Starts memory on its way into the first-level cache, without waiting for it. NVIDIA's prefetch
// instruction does not fill that cache; an asynchronous copy of one word of each sector does.
INLINE void touch(local uint *sink, global const uchar *from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
               :: "r"((uint)(size_t)(sink + get_local_id(0) % 32)), "l"((size_t)from & ~3UL));
}
#define AWAIT_TOUCHES asm volatile("cp.async.wait_all;")
