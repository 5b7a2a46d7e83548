// SPLITS threads share each row. A short one stays in registers, beside its scale and bias, so that
// the kernel waits for memory once. A long one stays in the cache from one pass to the next.
#if HELD
#define FOR_MY_VECTORS                  \
  UNROLL for (int i = 0; i < HELD; i++) \
    for (int c = first + i * SPLITS * LANES; c < DST_C; c = DST_C)
#define KEPT(array, value) array[i]
#else
#define FOR_MY_VECTORS _Pragma("unroll 4") for (int c = first; c < DST_C; c += SPLITS * LANES)
#define KEPT(array, value) (value)
#endif
#define INPUT KEPT(inputs, input(p, c))

// In local memory: parts.
KERNEL_BODY {
  const uint row = get_global_id(0) / SPLITS;
  const Place p = place_of(row, DST_H, DST_W);
  // Spare threads read nothing, but must still reach the barriers.
  const int first = row < DST_B * DST_H * DST_W ? get_local_id(0) % SPLITS * LANES : DST_C;
#if HELD
  // Left unset, they would hold their registers through all other steps of a joint kernel.
  floatn inputs[HELD] = {0}, scales[HELD] = {0}, biases[HELD] = {0};
  FOR_MY_VECTORS {
    inputs[i] = input(p, c);
    scales[i] = SCALE;
    biases[i] = BIAS;
  }
#endif

  float mean = 0;
#if CENTRES
  floatn sums = 0;
  FOR_MY_VECTORS sums += INPUT;
  mean = team_sum(parts, total(sums), SPLITS) / DST_C;
#endif
  floatn squares = 0;
  FOR_MY_VECTORS {
    const floatn centred = INPUT - mean;
    squares += KEPT_LANES * KEPT_LANES;
  }
  const float factor = rsqrt(team_sum(parts, total(squares), SPLITS) / DST_C + EPSILON);
  FOR_MY_VECTORS
    store(p, c, (INPUT - mean) * factor * KEPT(scales, SCALE) + KEPT(biases, BIAS));
}
