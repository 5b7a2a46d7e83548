const int first = c / $group_outputs * $depth;
$sum sum = 0;
for (int ky = 0; ky < $window_y; ky++)
  for (int kx = 0; kx < $window_x; kx++) {
    const Place q = at(p.b, p.y * $stride_y - $pad_y + ky * $dilation_y,
                       p.x * $stride_x - $pad_x + kx * $dilation_x);
    for (int i = 0; i < $depth; i++)
      sum += (inside(q, $height, $width) ? $input(q, first + i) - $input_zero : 0) *
             (($is_depthwise ? $weights(at(0, ky, kx), c) : $weights(at(c, ky, kx), i)) - $weights_zero);
  }
return sum + $bias;
