#pragma symbols $name
// Does the work of each vector of a tensor: its store, or its move into a larger one.
INLINE void $name(CONTEXT_PARAMETERS) {
  FOR_MY_ITEMS(item, $rows * $slices) {
    const Place p = place_of(item / $slices, $height, $width);
    const int c = item % $slices * $lanes;
    $statement;
  }
}
