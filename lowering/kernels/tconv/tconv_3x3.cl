// 3x3, stride 2, any padding: a thread computes one channel vector of a quad, in nine products.
// Quads are laid out before the padding is cut, where row 2y takes tap 0 of input row y and
// tap 2 of y - 1, and row 2y + 1 takes tap 1 of y.
// In local memory: staged.
KERNEL_BODY {
  const int o = get_group_id(0) % DST_SLICES;
  const uint id = get_group_id(0) / DST_SLICES * THREADS + get_local_id(0);
  const Place quad = place_of(QUAD_EXISTS(id) ? id : 0, QUADS_Y, QUADS_X);
  const Place p = at(quad.b, quad.y + PAD_Y / 2, quad.x + PAD_X / 2);
  real sums[4];
  UNROLL for (int i = 0; i < 4; i++) sums[i] = to_real((float4)(0));
  for (int s = 0; s < SLICES; s++) {
    STAGE_WEIGHTS((o * SLICES + s) * 4 * TAPS);
    const real here = READ(p, 0, 0, 4 * s), left = READ(p, 0, -1, 4 * s);
    const real above = READ(p, -1, 0, 4 * s), diagonal = READ(p, -1, -1, 4 * s);
    ADD_TAP(sums[0], here, 0, 0);
    ADD_TAP(sums[0], left, 0, 2);
    ADD_TAP(sums[0], above, 2, 0);
    ADD_TAP(sums[0], diagonal, 2, 2);
    ADD_TAP(sums[1], here, 0, 1);
    ADD_TAP(sums[1], above, 2, 1);
    ADD_TAP(sums[2], here, 1, 0);
    ADD_TAP(sums[2], left, 1, 2);
    ADD_TAP(sums[3], here, 1, 1);
  }
  if (QUAD_EXISTS(id)) STORE_QUAD(p.b, 2 * p.y - PAD_Y, 2 * p.x - PAD_X, 4 * o, sums);
}
