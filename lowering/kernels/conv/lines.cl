#pragma symbols origin_after destination_after
// What a row reads and writes, from those of an earlier row of the same line: no division needed.
INLINE Place origin_after(Place origin, int rows) {
  return at(origin.b, origin.y, origin.x + rows * (KIND == TRANSPOSED ? 1 : STRIDE_X));
}
INLINE Place destination_after(Place to, int rows) {
  return at(to.b, to.y, to.x + rows * (KIND == TRANSPOSED ? STRIDE_X : 1));
}
