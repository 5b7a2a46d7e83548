// Starts a cache line on its way to a CPU, where OpenCL's own prefetch does nothing.
// Any address will do.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define FETCH(address) __builtin_prefetch((const void *)(size_t)(address))
#else
#define FETCH(address) (void)0
#endif
