#pragma symbols do_${name}_pixel ${name}_exists
INLINE Place do_${name}_pixel(CONTEXT_PARAMETERS, uint i) {
  return at($batch, $top + (int)(i / $region_width), $left + (int)(i % $region_width));
}
#define ${name}_pixel(i) do_${name}_pixel(CONTEXT, i)
#define ${name}_channel(slice) ($first_channel + 4 * (int)(slice))
INLINE bool ${name}_exists(Place p, int c) {
  return (!$overhangs || inside(p, $output_height, $output_width)) && c < $channels;
}
