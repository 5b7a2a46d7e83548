// A work group multiplies a tile of pixels by a tile of channels, in stages of STEPS input vectors.
// Each stage's operands go through local memory, and are fetched while the one before is summed.
#define THREADS (ROW_THREADS * SLICE_THREADS)
#define GROUP_ROWS (ROW_THREADS * TILE_ROWS)
#define GROUP_SLICES (SLICE_THREADS * TILE_SLICES)
#define SLICES ((DEPTH + 3) / 4)
#define STAGES ((TAPS * SLICES + STEPS - 1) / STEPS)
#define STAGE_INPUTS (GROUP_ROWS * STEPS)
#define STAGE_WEIGHTS (GROUP_SLICES * STEPS * 4)
#define MY_INPUTS ((STAGE_INPUTS + THREADS - 1) / THREADS)
#define MY_WEIGHTS ((STAGE_WEIGHTS + THREADS - 1) / THREADS)
#define EXISTS(i, count) ((count) % THREADS == 0 || (i) < (count))
#define staged_weights(i) local_weights[side][i]

KERNEL(THREADS) conv_tiled(PARAMETERS) {
  // The spare columns spread a stage's writes over the banks.
  local float4 local_inputs[2][STEPS][GROUP_ROWS + 8 / STEPS];
  local float4 local_weights[2][STAGE_WEIGHTS];
  const uint thread = get_local_id(0), tile = get_group_id(0) % CHANNEL_TILES;
  const uint first_row = get_group_id(0) / CHANNEL_TILES * GROUP_ROWS;
  const uint my_row = thread / SLICE_THREADS, my_slice = thread % SLICE_THREADS;
  const int steps = tap_count(PHASE) * SLICES, stages = (steps + STEPS - 1) / STEPS;
  const int panel = (PHASE * CHANNEL_TILES + tile) * STAGES * STAGE_WEIGHTS;

  Place origins[MY_INPUTS];
  UNROLL for (int i = 0; i < MY_INPUTS; i++)
    origins[i] = row_origin(first_row + (thread + i * THREADS) / STEPS);
  real sums[TILE_ROWS][TILE_SLICES];
  UNROLL for (int r = 0; r < TILE_ROWS; r++)
    UNROLL for (int s = 0; s < TILE_SLICES; s++) sums[r][s] = to_real((float4)(0));

  for (int next = 0; next <= stages; next++) {
    float4 next_inputs[MY_INPUTS], next_weights[MY_WEIGHTS];
    if (next < stages) {
      const uint step = next * STEPS + thread % STEPS;
      UNROLL for (int i = 0; i < MY_INPUTS; i++) {
        const Place p = under_tap(origins[i], step / SLICES, PHASE);
        const bool exists = (SLICES % STEPS == 0 || step < steps) && readable(p);
        next_inputs[i] = exists ? input(p, GROUP * DEPTH + step % SLICES * 4) : (float4)(0);
      }
      UNROLL for (int i = 0; i < MY_WEIGHTS; i++)
        if (EXISTS(thread + i * THREADS, STAGE_WEIGHTS))
          next_weights[i] = weights(panel + next * STAGE_WEIGHTS + thread + i * THREADS);
    }
    if (next > 0) {
      const int side = (next - 1) & 1;
      UNROLL for (int step = 0; step < STEPS; step++)
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
          const real v = to_real(local_inputs[side][step][my_row + r * ROW_THREADS]);
          UNROLL for (int s = 0; s < TILE_SLICES; s++)
            MULTIPLY_ADD(sums[r][s], v, staged_weights,
                         step * 4 * GROUP_SLICES + my_slice + s * SLICE_THREADS, GROUP_SLICES);
        }
    }
    if (next < stages) {
      UNROLL for (int i = 0; i < MY_INPUTS; i++)
        if (EXISTS(thread + i * THREADS, STAGE_INPUTS))
          local_inputs[next & 1][thread % STEPS][(thread + i * THREADS) / STEPS] = next_inputs[i];
      UNROLL for (int i = 0; i < MY_WEIGHTS; i++)
        if (EXISTS(thread + i * THREADS, STAGE_WEIGHTS))
          local_weights[next & 1][thread + i * THREADS] = next_weights[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  STORE_TILE(GROUP_ROWS, first_row + GROUP_ROWS, 4 * GROUP_SLICES, 4 * GROUP_SLICES * (tile + 1),
    UNROLL for (int r = 0; r < TILE_ROWS; r++)
      UNROLL for (int s = 0; s < TILE_SLICES; s++)
        STORE_ROW(first_row + my_row + r * ROW_THREADS,
                  (tile * GROUP_SLICES + my_slice + s * SLICE_THREADS) * 4, from_real(sums[r][s])))
}
