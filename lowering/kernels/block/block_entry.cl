// In local memory: tiles, sink.
KERNEL_BODY {
#ifdef PREFETCHES
  PREFETCHES
#endif
  STAGES
#ifdef PREFETCHES
  AWAIT_PREFETCHES;
#endif
}
