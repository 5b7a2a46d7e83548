#pragma symbols ${name}_combine
// Adds up the parts that the threads of a split sum left in local memory.
INLINE void ${name}_combine(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $pixels * $slices) {
    const Place p = ${name}_pixel(CONTEXT, item / $slices);
    const int c = ${name}_channel(item % $slices);
    if (!${name}_exists(p, c)) continue;
    ${sum}4 sum = 0;
    _Pragma("unroll 8") for (int split = 0; split < $splits; split++)
      sum += as_${sum}4(tiles[$scratch + (item / $slices * $splits + split) * $slices + item % $slices]);
    $store(p, c, sum);
  }
}
