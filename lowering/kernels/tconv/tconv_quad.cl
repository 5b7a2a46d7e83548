// Stride 2, and a window of 3 or 4: a thread computes a quad of 2x2 outputs from 2x2 inputs, in
// OWN_SLICES channel vectors. Before the padding is cut, row 2y + i takes tap i of input row y and
// tap i + 2 of row y - 1. A SHIFT of 1 starts each quad a row and a column earlier.
#define STEP (4 * WINDOW * WINDOW)
#if STAGED
#define step_weights(i) staged[i]
#else
#define step_weights(i) weights(step_start + (i))
#endif

// In local memory: staged.
KERNEL_BODY {
  const int first = get_group_id(0) % BANDS * OWN_SLICES;
  const uint id = get_group_id(0) / BANDS * THREADS + get_local_id(0);
  const bool exists = id < DST_B * QUADS_Y * QUADS_X;
  // Spare threads must help to stage the weights.
  if (!STAGED && !exists) return;
  const Place quad = place_of(exists ? id : 0, QUADS_Y, QUADS_X);
  const Place p = at(quad.b, quad.y + PAD_Y / 2, quad.x + PAD_X / 2);
  real sums[OWN_SLICES][4], inputs[4];
  UNROLL for (int o = 0; o < OWN_SLICES; o++)
    UNROLL for (int i = 0; i < 4; i++) sums[o][i] = to_real((float4)(0));
  for (int s = 0; s < SLICES; s++) {
#if STAGED
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i < STEP; i += THREADS)
      staged[i] = weights((first * SLICES + s) * STEP + i);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    UNROLL for (int back = 0; back < 4; back++) {
      const Place from = at(p.b, p.y - back / 2, p.x - back % 2);
      inputs[back] = to_real(inside(from, SRC_H, SRC_W) ? input(from, 4 * s) : (float4)(0));
    }
    UNROLL for (int o = 0; o < OWN_SLICES; o++) {
      const int step_start = ((first + o) * SLICES + s) * STEP;
      UNROLL for (int back = 0; back < 4; back++)
        UNROLL for (int i = 0; i < 4; i++) {
          const Place tap = at(0, back / 2 * 2 + i / 2 - SHIFT, back % 2 * 2 + i % 2 - SHIFT);
          if (inside(tap, WINDOW, WINDOW))
            MULTIPLY_ADD(sums[o][i], inputs[back], step_weights, 4 * (tap.y * WINDOW + tap.x), 1);
        }
    }
  }
  UNROLL for (int o = 0; o < OWN_SLICES; o++)
    UNROLL for (int i = 0; i < 4; i++) {
      const Place to = at(p.b, 2 * p.y - PAD_Y + i / 2, 2 * p.x - PAD_X + i % 2);
      if (exists && inside(to, DST_H, DST_W)) store(to, 4 * (first + o), from_real(sums[o][i]));
    }
}
