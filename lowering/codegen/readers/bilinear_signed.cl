// As LiteRT blends signed integers: with weights of 10 bits.
const int y = p.y * $step_y + $start_y, x = p.x * $step_x + $start_x, one = 1024;
const int top = max(y >> 10, 0), left = max(x >> 10, 0);
const int down = y - top * one, across = x - left * one;
const int rows[2] = {min(top, $height - 1), min(y + 1023 >> 10, $height - 1)};
const int columns[2] = {min(left, $width - 1), min(x + 1023 >> 10, $width - 1)};
// The sum may need 36 bits, so its last 10 are kept apart.
int$n high = 0, low = 0;
UNROLL for (int j = 0; j < 2; j++) {
  const int$n column = $input(at(p.b, rows[0], columns[j]), c) * (one - down) +
                       $input(at(p.b, rows[1], columns[j]), c) * down;
  high += (column >> 10) * (j ? across : one - across);
  low += (column & 1023) * (j ? across : one - across);
}
const int$n sign = high + (low >> 10) >> 31;
return high + (low + sign >> 10) + 512 >> 10;
