#pragma symbols ${name}_origin ${name}_read ${name}_put
// Pixels that don't exist repeat one that does, so that reading them needs no guard.
INLINE Place ${name}_origin(CONTEXT_PARAMETERS, uint pixel) {
  const Place p = ${name}_pixel(CONTEXT, min(pixel, (uint)$pixels - 1));
  const int y = $overhangs ? clamp(p.y, 0, $DST_H - 1) : p.y;
  const int x = $overhangs ? clamp(p.x, 0, $DST_W - 1) : p.x;
  return at(p.b, y * $stride_y - $pad_y, x * $stride_x - $pad_x);
}

INLINE $vector ${name}_read(CONTEXT_PARAMETERS, Place origin, uint step, bool in_depth) {
  const uint tap = $steps == $depth ? 0 : step / $depth;
  const Place q = at(origin.b, origin.y + tap / $window_x * $dilation_y,
                     origin.x + tap % $window_x * $dilation_x);
  const bool readable = in_depth && (!$padded || inside(q, $height, $width));
  const $vector value = readable ? $input(q, 4 * (step - tap * $depth)) : ($vector)($padding_word);
#if $bytes
  return value ^ $input_flip;
#else
  return value;
#endif
}

INLINE void ${name}_put(CONTEXT_PARAMETERS, uint pixel, uint split, uint slice, ${sum}4 sum) {
#if $splits > 1
  tiles[$scratch + (pixel * $splits + split) * $slices + slice] = as_float4(sum);
#else
  const Place p = ${name}_pixel(CONTEXT, pixel);
  if (${name}_exists(p, ${name}_channel(slice))) $store(p, ${name}_channel(slice), sum);
#endif
}
