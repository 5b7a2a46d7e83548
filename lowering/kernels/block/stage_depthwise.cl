#pragma symbols $name
INLINE void $name(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $pixels / $rows * $slices) {
    const Place p = ${name}_pixel(item / $slices * $rows);
    const int c = ${name}_channel(item % $slices);
    if (${name}_exists(at(p.b, p.y, 0), c)) $strip(CONTEXT, p, c, true);
  }
}
