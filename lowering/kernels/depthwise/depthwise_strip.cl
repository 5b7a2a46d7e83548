#pragma symbols $name
#define ADD_PRODUCT(sum, a, b) ((sum) + (a) * (b))
// Convolves $columns neighbouring pixels from `p` on, which share most of their reads.
// Without `near_edge` a CPU promises that every column that it reads or stores is in its image.
INLINE void $name(CONTEXT_PARAMETERS, Place p, int c, bool near_edge) {
  const int top = p.y * $stride_y - $pad_y, left = p.x * $stride_x - $pad_x;
  $sum sums[$columns];
  UNROLL for (int i = 0; i < $columns; i++) sums[i] = 0;
#define ${name}_PIXEL(dx) at(p.b, top + ky * $dilation_y, left + (dx))
#define ${name}_READ(dx) \
  $to_real(!near_edge || inside(${name}_PIXEL(dx), $height, $width) \
           ? $input(${name}_PIXEL(dx), c) : $padding)
#define ${name}_WEIGHT $to_real($weights((ky * $window_x + kx) * $slices + (uint)c / $lanes))
  $unroll_rows for (int ky = 0; ky < $window_y; ky++) {
#if $is_serial
    if ((uint)(top + ky * $dilation_y) >= $height) {
#if $has_zero_point
      $sum outside = 0;
      UNROLL for (int kx = 0; kx < $window_x; kx++)
        outside = $add_product(outside, $padding, ${name}_WEIGHT);
      UNROLL for (int i = 0; i < $columns; i++) sums[i] += outside;
#endif
      continue;
    }
#endif
#if $pixels_in_turn
    // A CPU has too few registers to hold a row of pixels while the taps pass.
    UNROLL for (int dx = 0; dx < $pixels_in_turn; dx++) {
      const $sum pixel = ${name}_READ(dx);
      UNROLL for (int kx = 0; kx < $window_x; kx++) {
        const int ahead = dx - kx * $dilation_x, i = ahead / $stride_x;
        if (ahead >= 0 && ahead % $stride_x == 0 && i < $columns)
          sums[i] = $add_product(sums[i], pixel, ${name}_WEIGHT);
      }
    }
#else
    UNROLL for (int kx = 0; kx < $window_x; kx++) {
      const $sum weight = ${name}_WEIGHT;
      UNROLL for (int i = 0; i < $columns; i++)
        sums[i] = $add_product(sums[i], ${name}_READ(i * $stride_x + kx * $dilation_x), weight);
    }
    UNROLL for (int i = 0; i < $columns; i++) SETTLE(sums[i]);
#endif
  }
  UNROLL for (int i = 0; i < $columns; i++)
    if (!near_edge || (uint)(p.x + i) < $output_width)
      $store(at(p.b, p.y, p.x + i), c, $from_real(sums[i]));
}
