// 3x3, stride 2, pads 1, at most two output vectors: a thread computes all channels of its quad,
// so each input is read once. Row 2y takes tap 1 of row y; 2y + 1 takes tap 2, and tap 0 of y + 1.
KERNEL_BODY {
  if (!QUAD_EXISTS(get_global_id(0))) return;
  const Place p = place_of(get_global_id(0), QUADS_Y, QUADS_X);
  real sums[DST_SLICES][4];
  UNROLL for (int o = 0; o < DST_SLICES; o++)
    UNROLL for (int i = 0; i < 4; i++) sums[o][i] = to_real((float4)(0));
  for (int s = 0; s < SLICES; s++) {
    const real here = READ(p, 0, 0, 4 * s), right = READ(p, 0, 1, 4 * s);
    const real below = READ(p, 1, 0, 4 * s), diagonal = READ(p, 1, 1, 4 * s);
    UNROLL for (int o = 0; o < DST_SLICES; o++) {
      STAGE_WEIGHTS((o * SLICES + s) * 4 * TAPS);
      ADD_TAP(sums[o][0], here, 1, 1);
      ADD_TAP(sums[o][1], here, 1, 2);
      ADD_TAP(sums[o][1], right, 1, 0);
      ADD_TAP(sums[o][2], here, 2, 1);
      ADD_TAP(sums[o][2], below, 0, 1);
      ADD_TAP(sums[o][3], here, 2, 2);
      ADD_TAP(sums[o][3], right, 2, 0);
      ADD_TAP(sums[o][3], below, 0, 2);
      ADD_TAP(sums[o][3], diagonal, 0, 0);
    }
  }
  UNROLL for (int o = 0; o < DST_SLICES; o++) STORE_QUAD(p.b, 2 * p.y, 2 * p.x, 4 * o, sums[o]);
}
