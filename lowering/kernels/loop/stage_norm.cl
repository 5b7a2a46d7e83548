#pragma symbols $name
// $slices threads share a row. Each finds its statistics, which is quicker than a barrier.
INLINE void $name(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $rows * $slices) {
    const Place p = place_of(item / $slices, $height, $width);
    float4 sums = 0, squares = 0;
    for (int c = 0; c < $CENTRES * $channels; c += 4) sums += $input(p, c);
    const float mean = (sums.x + sums.y + sums.z + sums.w) / $channels;
    for (int c = 0; c < $channels; c += 4) {
      const float4 centred = $input(p, c) - mean, kept = $KEPT_LANES;
      squares += kept * kept;
    }
    const float variance = (squares.x + squares.y + squares.z + squares.w) / $channels;
    const float factor = rsqrt(variance + $EPSILON);
    for (int c = item % $slices * 4; c < $channels; c += $slices * 4)
      $store(p, c, ($input(p, c) - mean) * factor * $SCALE + $BIAS);
  }
}
