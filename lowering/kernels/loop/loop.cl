// One work group runs a range of steps, and its threads meet at a barrier after each stage.
KERNEL(THREADS) loop(PARAMETERS) {
  local float4 tiles[LOCAL_VECTORS] __attribute__((aligned(128)));
  _Pragma("unroll 1") for (int loop_step = FIRST_STEP; loop_step < END_STEP; loop_step++) {
    STAGES
  }
}
