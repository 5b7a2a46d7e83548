// Rounded step by step, as on the CPU, so that both pick the same pixels.
const float scaled_y = (p.y + $shift) * $scale_y, scaled_x = (p.x + $shift) * $scale_x;
const float y = CLAMP(scaled_y - $shift, 0.0f, $height - 1.0f);
const float x = CLAMP(scaled_x - $shift, 0.0f, $width - 1.0f);
const int top = (int)y, bottom = top + (y > top), left = (int)x, right = left + (x > left);
const float down = y - top, across = x - left;
// Right on a pixel, a blend would turn an infinity into NaN.
float$n upper = $input(at(p.b, top, left), c), lower = $input(at(p.b, bottom, left), c);
const float$n upper_blend = upper * (1 - across) + $input(at(p.b, top, right), c) * across;
const float$n lower_blend = lower * (1 - across) + $input(at(p.b, bottom, right), c) * across;
upper = across > 0 ? upper_blend : upper;
lower = across > 0 ? lower_blend : lower;
return down > 0 ? upper * (1 - down) + lower * down : upper;
