KERNEL(THREADS) block(PARAMETERS) {
  local float4 tiles[LOCAL_VECTORS];
  STAGES
}
