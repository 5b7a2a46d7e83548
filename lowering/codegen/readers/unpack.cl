// Unpacks single values, for lookups. Products have quicker ways.
const uint first = row_of(p, $height, $width) * $channels + c, per_byte = 8 / $bits;
float v[$lanes];
UNROLL for (uint lane = 0; lane < $lanes; lane++) {
  const uint i = first + lane, to_top = 32 - $bits - i % per_byte * $bits;
  v[lane] = 0;
  if (c + lane >= $channels) continue;
  v[lane] = as_int((uint)$values[i / per_byte] << to_top) >> (32 - $bits);
  if ($has_zero_points) v[lane] -= ((global const float *)$zero_points)[i / $block];
  v[lane] *= $half_scales ? vload_half(i / $block, (global const half *)$scales)
                          : ((global const float *)$scales)[i / $block];
}
return (float$n)($each_lane);
