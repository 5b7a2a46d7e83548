// 4x4, stride 2, pads 1 before: the quad at (2y - 1, 2x - 1) takes the inputs from (y - 1, x - 1)
// to (y, x), and each of those feeds all four outputs.
// In local memory: staged.
KERNEL_BODY {
  const int o = get_group_id(0) % DST_SLICES;
  const uint id = get_group_id(0) / DST_SLICES * THREADS + get_local_id(0);
  const Place p = place_of(QUAD_EXISTS(id) ? id : 0, QUADS_Y, QUADS_X);
  real sums[4];
  UNROLL for (int i = 0; i < 4; i++) sums[i] = to_real((float4)(0));
  for (int s = 0; s < SLICES; s++) {
    STAGE_WEIGHTS((o * SLICES + s) * 4 * TAPS);
    UNROLL for (int back = 0; back < 4; back++) {
      const real v = READ(p, -(back / 2), -(back % 2), 4 * s);
      UNROLL for (int i = 0; i < 4; i++)
        ADD_TAP(sums[i], v, back / 2 * 2 + i / 2, back % 2 * 2 + i % 2);
    }
  }
  if (QUAD_EXISTS(id)) STORE_QUAD(p.b, 2 * p.y - 1, 2 * p.x - 1, 4 * o, sums);
}
