#pragma symbols $function
// $splits threads take each vector, or each strip of $rows of them, which tests its own columns.
INLINE void $function(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $pixels / $rows * $splits * $slices) {
    const Place p = ${name}_pixel(CONTEXT, item / ($splits * $slices) * $rows);
    const int c = ${name}_channel(item % $slices);
    if (!${name}_exists($is_strip ? at(p.b, p.y, 0) : p, c)) continue;
$statements  }
}
