// As LiteRT blends: signed integers with weights of 10 bits, and unsigned ones in floats.
#if $is_signed
const int y = p.y * $scale_y + $shift_y, x = p.x * $scale_x + $shift_x, one = 1024;
const int top = max(y >> 10, 0), left = max(x >> 10, 0), bottom = y + 1023 >> 10, right = x + 1023 >> 10;
const int down = y - top * one, across = x - left * one;
#else
// An fma with zero is a product that no compiler joins with the next sum.
const float y = fma(p.y + $shift_y, $scale_y, 0.0f) - $shift_y;
const float x = fma(p.x + $shift_x, $scale_x, 0.0f) - $shift_x;
const int top = max((int)y, 0), left = max((int)x, 0), bottom = ceil(y), right = ceil(x);
const float one = 1, down = y - top, across = x - left;
#endif
const int rows[2] = {min(top, $height - 1), min(bottom, $height - 1)};
const int columns[2] = {min(left, $width - 1), min(right, $width - 1)};
#if $is_signed
// The sum may need 36 bits, so its last 10 are kept apart.
$intn high = 0, low = 0;
UNROLL for (int j = 0; j < 2; j++) {
  const $intn column = $input(at(p.b, rows[0], columns[j]), c) * (one - down) +
                       $input(at(p.b, rows[1], columns[j]), c) * down;
  high += (column >> 10) * (j ? across : one - across);
  low += (column & 1023) * (j ? across : one - across);
}
const $intn sign = high + (low >> 10) >> 31;
return high + (low + sign >> 10) + 512 >> 10;
#else
$floatn total = 0;
UNROLL for (int j = 0; j < 2; j++)
  UNROLL for (int i = 0; i < 2; i++) {
    const $floatn pixel = convert_$floatn($input(at(p.b, rows[i], columns[j]), c));
    total += fma(pixel * (i ? down : one - down), ($floatn)(j ? across : one - across), ($floatn)(0));
  }
return convert_$intn(total + 0.5f);
#endif
