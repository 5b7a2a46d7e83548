const float x = $warp(p, 0), y = $warp(p, 1);
float$n result = 0;
for (int corner = 0; corner < 4; corner++) {
  const float row = floor(y) + corner / 2, column = floor(x) + corner % 2;
  // Compared as floats, so that a huge or NaN coordinate counts as outside.
  if (row >= 0 && row < $height && column >= 0 && column < $width)
    result += $input(at(p.b, (int)row, (int)column), c) *
              ((1 - fabs(x - column)) * (1 - fabs(y - row)));
}
return result;
