#pragma symbols $name
INLINE void $name(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $pixels * $slices) {
    const Place p = ${name}_pixel(item / $slices);
    const int c = ${name}_channel(item % $slices);
    if (${name}_exists(p, c)) $store(p, c, $compute(p, c));
  }
}
