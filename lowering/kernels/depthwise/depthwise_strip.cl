#pragma symbols $name
// Convolves $columns neighbouring pixels from `p` on, which share most of their reads.
// Without `near_edge` the caller promises that every read and store is inside its image.
INLINE void $name(CONTEXT_PARAMETERS, Place p, int c, bool near_edge) {
  const int top = p.y * $stride_y - $pad_y, left = p.x * $stride_x - $pad_x;
  $real sums[$columns];
  UNROLL for (int i = 0; i < $columns; i++) sums[i] = $to_real($zeros);
#define ${name}_PIXEL(dx) at(p.b, top + ky * $dilation_y, left + (dx))
#define ${name}_READ(dx) \
  $to_real(!near_edge || inside(${name}_PIXEL(dx), $height, $width) \
           ? $input(${name}_PIXEL(dx), c) : $padding)
  $unroll_rows for (int ky = 0; ky < $window_y; ky++) {
#if $pixels_in_turn
    // A CPU's compiler would repeat a guarded read, and its branch, for each tap that needs it.
    if (near_edge && (uint)(top + ky * $dilation_y) >= $height) continue;
    UNROLL for (int dx = 0; dx < $pixels_in_turn; dx++) {
      const $real pixel = ${name}_READ(dx);
      UNROLL for (int kx = 0; kx < $window_x; kx++) {
        const int ahead = dx - kx * $dilation_x, tap = ky * $window_x + kx;
        if (ahead >= 0 && ahead % $stride_x == 0 && ahead / $stride_x < $columns)
          sums[ahead / $stride_x] += pixel * $to_real($weights(tap * $slices + (uint)c / $lanes));
      }
    }
#else
    UNROLL for (int kx = 0; kx < $window_x; kx++) {
      const int tap = ky * $window_x + kx;
      const $real weight = $to_real($weights(tap * $slices + (uint)c / $lanes));
      UNROLL for (int i = 0; i < $columns; i++)
#if $dots
        sums[i] = add_dots(sums[i], ${name}_READ(i * $stride_x + kx * $dilation_x), weight);
#else
        sums[i] += ${name}_READ(i * $stride_x + kx * $dilation_x) * weight;
#endif
    }
    UNROLL for (int i = 0; i < $columns; i++) SETTLE(sums[i]);
#endif
  }
  UNROLL for (int i = 0; i < $columns; i++)
    if (!near_edge || (uint)(p.x + i) < $output_width)
      $store(at(p.b, p.y, p.x + i), c, $from_real(sums[i]));
}
