// Starts 32 bytes on their way into the first-level cache, without waiting for them.
// It may write to `sink`, a local array of 32 words.
#define prefetch_sector(from) (void)*(volatile global const uchar *)(from)
#define AWAIT_PREFETCHES
