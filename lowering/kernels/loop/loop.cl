// One work group runs a range of steps, and its threads meet at a barrier after each stage.
// In local memory: memory.
KERNEL_BODY {
  local float4 *tiles = (local float4 *)memory;
  _Pragma("unroll 1") for (int loop_step = FIRST_STEP; loop_step < END_STEP; loop_step++) {
    STAGES
  }
}
