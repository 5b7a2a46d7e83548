#pragma symbols $name
// On the tensor cores. A warp sums $rows by $columns blocks of 16 pixels and 16 channels, over one
// in $splits of the steps. A step is four input vectors, of which lane 4 * g + t reads number t.
INLINE void $name(CONTEXT_PARAMETERS) {
  const uint row_groups = ($pixels + 16 * $rows - 1) / (16 * $rows);
  const uint column_groups = ($slices + 4 * $columns - 1) / (4 * $columns);
  const uint lane = get_local_id(0) % SUBGROUP_SIZE, t = lane % 4;
  const uint lanes = SUBGROUP_SIZE * row_groups * $splits * column_groups;
  // The emulation needs every warp to take part, so there the spare ones repeat the last one's work.
  FOR_MY_ITEMS(lane_item, EMULATED ? (lanes + THREADS - 1) / THREADS * THREADS : lanes) {
    const uint item = (EMULATED ? min(lane_item, lanes - 1) : lane_item) / SUBGROUP_SIZE;
    const uint column = item % column_groups;
    const uint split = item / column_groups % $splits;
    // Pixels that are read together lie four apart, and so in other banks.
    const uint first = item / (column_groups * $splits) * 16 * $rows + lane / 8 + lane / 4 % 2 * 4;
    if (${name}_channel(4 * $columns * column) >= $DST_C && !EMULATED) continue;
    Place origins[$own_pixels];
    UNROLL for (int r = 0; r < $own_pixels; r++) origins[r] = ${name}_origin(CONTEXT, first + 8 * r);
    const uint share = (uint)$first_channel / (4 * $slices);
    const int pitch = $fragments * SUBGROUP_SIZE;
    global const $fragment *panel = (global const $fragment *)$weights + lane +
        ((share * column_groups + column) * $padded_steps + split) * $columns * pitch;
    $sum sums[$rows][$columns][16] = {{{0}}};
    int offsets[$rows][4] = {{0}};
    _Pragma("unroll 1") for (int done = 0; done < $padded_steps; done += $batch_steps * $splits) {
      $fragment w[$batch_steps][$columns][$fragments];
      $vector v[$batch_steps][2 * $rows] = {{0}};
      UNROLL for (int i = 0; i < $batch_steps; i++) {
        UNROLL for (int j = 0; j < $columns; j++)
          UNROLL for (int k = 0; k < $fragments; k++)
            w[i][j][k] = (panel + ((done + i * $splits) * $columns + j) * pitch)[k * SUBGROUP_SIZE];
        const uint step = 4 * (done + i * $splits + split) + t;
        UNROLL for (int r = 0; r < $own_pixels; r++)
          v[i][r] = ${name}_read(CONTEXT, origins[r], step, $steps == 4 * $padded_steps || step < $steps);
      }
      UNROLL for (int i = 0; i < $batch_steps; i++)
        UNROLL for (int r = 0; r < $rows; r++) {
          UNROLL for (int j = 0; j < $columns; j++)
            $multiply(CONTEXT, sums[r][j], v[i][2 * r], v[i][2 * r + 1], w[i][j]);
#if $bytes
          if ($weights_zero) mma_words(CONTEXT, offsets[r], v[i][2 * r], v[i][2 * r + 1], $weights_zero);
#endif
        }
    }
    UNROLL for (int r = 0; r < $own_pixels; r++)
      UNROLL for (int j = 0; j < $columns; j++) {
        const uint pixel = first + 8 * r, slice = 4 * ($columns * column + j) + t;
        if (($pixels % (16 * $rows) && pixel >= $pixels) ||
            ($slices % (4 * $columns) && slice >= $slices)) continue;
        const $sum *own = sums[r / 2][j] + r % 2 * 2;
        ${sum}4 sum = (${sum}4)(own[0], own[1], own[4], own[5]);
        // The two further products of f32.
        if ($fragments > 1) sum += (${sum}4)(own[8], own[9], own[12], own[13]);
        ${name}_put(CONTEXT, pixel, split, slice, sum - ($sum)offsets[r / 2][r % 2 * 2]);
      }
#if EMULATED
    // Without it, PoCL 3.0 miscompiles guarded stores that end a loop with barriers.
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
  }
}
