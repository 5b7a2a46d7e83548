// The window equals the stride, so patches don't overlap: a thread turns one pixel into its own.
// Outputs are few, so each is a dot product along the input channels.
KERNEL_BODY {
  if (get_global_id(0) >= DST_B * PATCHES_Y * PATCHES_X) return;
  const Place p = place_of(get_global_id(0), PATCHES_Y, PATCHES_X);
  // Output padding makes patches with no pixel under them. They get the bias alone.
  const int slices = inside(p, SRC_H, SRC_W) ? SLICES : 0;
  for (int tap = 0; tap < WINDOW_Y * WINDOW_X; tap++) {
    real sums[4];
    UNROLL for (int o = 0; o < 4; o++) sums[o] = to_real((float4)(0));
    for (int s = 0; s < slices; s++) {
      const real v = to_real(input(p, 4 * s));
      UNROLL for (int o = 0; o < DST_C; o++)
        sums[o] += v * to_real(weights((tap * SLICES + s) * DST_C + o));
    }
#define ACROSS(v) (((v).x + (v).y) + ((v).z + (v).w))
    const float4 result = (float4)(ACROSS(from_real(sums[0])), ACROSS(from_real(sums[1])),
                                   ACROSS(from_real(sums[2])), ACROSS(from_real(sums[3])));
    const Place to = at(p.b, p.y * WINDOW_Y + tap / WINDOW_X, p.x * WINDOW_X + tap % WINDOW_X);
    if (inside(to, DST_H, DST_W)) store(to, 0, result);
  }
}
