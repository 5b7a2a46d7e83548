// Gathers from every window that covers this pixel, so no two threads write one place.
float$n result = 0;
const int y = p.y + $pad_y, x = p.x + $pad_x;
for (int ky = y % $stride_y; ky < $window_y; ky += $stride_y)
  for (int kx = x % $stride_x; kx < $window_x; kx += $stride_x) {
    const Place q = at(p.b, (y - ky) / $stride_y, (x - kx) / $stride_x);
    if (inside(q, $height, $width))
      result += $indices(q, c) == ky * $window_x + kx ? $input(q, c) : (float$n)(0);
  }
return result;
