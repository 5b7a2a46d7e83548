// A thread sums $rows pixels of one channel vector, over one in $splits of the input vectors.
INLINE void $name(CONTEXT_PARAMETERS) {
  const uint row_groups = ($pixels + $rows - 1) / $rows;
  FOR_MY_ITEMS(item, row_groups * $splits * $slices) {
    const uint slice = item % $slices, split = item / $slices % $splits;
    const uint first = item / ($slices * $splits);
    const int c = ${name}_channel(slice);
    if (c >= $channels) continue;
    Place origins[$rows];
    float4 sums[$rows];
    UNROLL for (int r = 0; r < $rows; r++) {
      // Pixels that don't exist repeat one that does, so that reading them needs no guard.
      const Place p = ${name}_pixel(min(first + r * row_groups, (uint)$pixels - 1));
      const int y = $overhangs ? clamp(p.y, 0, $output_height - 1) : p.y;
      const int x = $overhangs ? clamp(p.x, 0, $output_width - 1) : p.x;
      origins[r] = at(p.b, y * $stride_y - $pad_y, x * $stride_x - $pad_x);
      sums[r] = 0;
    }
    const int panel = $first_channel * $steps + split * $slices + slice;
    _Pragma("unroll $unroll") for (int i = 0; i < ($steps + $splits - 1) / $splits; i++) {
      const uint step = split + i * $splits, tap = $steps == $depth ? 0 : step / $depth;
      const bool in_depth = $steps % $splits == 0 || step < $steps;
      float4 w[4];
      UNROLL for (int k = 0; k < 4; k++)
        w[k] = in_depth ? $weights(panel + (k * $steps + i * $splits) * $slices) : (float4)(0);
      UNROLL for (int r = 0; r < $rows; r++) {
        const Place q = at(origins[r].b, origins[r].y + tap / $window_x * $dilation_y,
                           origins[r].x + tap % $window_x * $dilation_x);
        const bool readable = in_depth && (!$padded || inside(q, $height, $width));
        const float4 v = readable ? $input(q, 4 * (step - tap * $depth)) : (float4)(0);
        sums[r] += v.x * w[0];
        sums[r] += v.y * w[1];
        sums[r] += v.z * w[2];
        sums[r] += v.w * w[3];
      }
    }
    UNROLL for (int r = 0; r < $rows; r++) {
      const uint pixel = first + r * row_groups;
      if ($pixels % $rows && pixel >= $pixels) break;
#if $splits > 1
      tiles[$scratch + (pixel * $splits + split) * $slices + slice] = sums[r];
#else
      if (${name}_exists(${name}_pixel(pixel), c)) $store(${name}_pixel(pixel), c, sums[r]);
#endif
    }
  }
}
