#pragma symbols $name ${name}_combine
// A thread sums one vector of outputs, over one in $splits of the input's vectors.
INLINE void $name(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $splits * $rows * $slices) {
    const uint slice = item % $slices, split = item / ($rows * $slices);
    const Place p = place_of(item / $slices % $rows, $height, $width);
    $floatn x = 0, y = 0, z = 0, w = 0;
    _Pragma("unroll 4") for (uint i = 0; i < $share; i++) {
      const uint k = 4 * (i * $splits + split), first = slice * $slice_stride + k * $depth_stride;
      const float4 v = $share * $splits * 4 < $depth + 4 || k < $depth ? $input(p, k) : (float4)(0);
      x += v.x * $weights(first);
      y += v.y * $weights(first + $depth_stride);
      z += v.z * $weights(first + 2 * $depth_stride);
      w += v.w * $weights(first + 3 * $depth_stride);
    }
#if $splits > 1
    ((local $floatn *)tiles)[item] = (x + y) + (z + w);
#else
    $store(p, slice * $lanes, (x + y) + (z + w));
#endif
  }
}

#if $splits > 1
INLINE void ${name}_combine(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $rows * $slices) {
    $floatn sum = 0;
    UNROLL for (int split = 0; split < $splits; split++)
      sum += ((local $floatn *)tiles)[split * $rows * $slices + item];
    $store(place_of(item / $slices, $height, $width), item % $slices * $lanes, sum);
  }
}
#endif
