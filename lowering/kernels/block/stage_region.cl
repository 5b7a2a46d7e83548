#pragma symbols ${name}_pixel ${name}_exists
INLINE Place ${name}_pixel(CONTEXT_PARAMETERS, uint i) {
  return at($batch, $top + (int)(i / $region_width), $left + (int)(i % $region_width));
}
#define ${name}_channel(slice) ($first_channel + 4 * (int)(slice))
INLINE bool ${name}_exists(Place p, int c) {
  return (!$overhangs || inside(p, $DST_H, $DST_W)) && c < $DST_C;
}
