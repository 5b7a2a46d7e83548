// As LiteRT blends unsigned integers: in floats.
// An fma with zero is a product that no compiler joins with the next sum.
const float y = fma(p.y + $shift, $scale_y, 0.0f) - $shift;
const float x = fma(p.x + $shift, $scale_x, 0.0f) - $shift;
const int top = max((int)y, 0), left = max((int)x, 0);
const float down = y - top, across = x - left;
const int rows[2] = {min(top, $height - 1), min((int)ceil(y), $height - 1)};
const int columns[2] = {min(left, $width - 1), min((int)ceil(x), $width - 1)};
float$n total = 0;
UNROLL for (int j = 0; j < 2; j++)
  UNROLL for (int i = 0; i < 2; i++) {
    const float$n pixel = convert_float$n($input(at(p.b, rows[i], columns[j]), c));
    total += fma(pixel * (i ? down : 1 - down), (float$n)(j ? across : 1 - across), (float$n)(0));
  }
return convert_int$n(total + 0.5f);
