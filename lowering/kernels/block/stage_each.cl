#pragma symbols $name
// A thread computes one vector, or a depthwise layer's strip of $rows, which tests its own columns.
INLINE void $name(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $pixels / $rows * $slices) {
    const Place p = ${name}_pixel(CONTEXT, item / $slices * $rows);
    const int c = ${name}_channel(item % $slices);
    if (${name}_exists($is_strip ? at(p.b, p.y, 0) : p, c)) $compute;
  }
}
