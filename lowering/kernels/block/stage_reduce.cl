// For stage_each.cl: sums one in $splits of the vectors that reduce to the output.
float4 sum = 0;
_Pragma("unroll 8") for (int i = 0; i < ($steps + $splits - 1) / $splits; i++) {
  const uint step = item / $slices % $splits + i * $splits;
  const Place q = place_of(step / $depth, $height, $width);
  const Place from = at(p.b, p.y + q.y, p.x + q.x);
  if ($steps % $splits == 0 || step < $steps) sum += $input(from, c + 4 * (step % $depth));
}
if ($reduces_channels) sum = (sum.x + sum.y) + (sum.z + sum.w);
sum *= $scale;
if ($splits > 1) tiles[$scratch + item] = sum;
else $store(p, c, sum);
