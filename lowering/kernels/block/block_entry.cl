KERNEL(THREADS) block(PARAMETERS) {
  local float4 tiles[LOCAL_VECTORS];
#ifdef PREFETCHES
  local uint sink[32];
  PREFETCHES
#endif
  STAGES
#ifdef PREFETCHES
  AWAIT_TOUCHES;
#endif
}
