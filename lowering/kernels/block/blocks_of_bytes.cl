#pragma symbols mma_words multiply_bytes
// Blocks of 16x16x16 on the tensor cores, from words of four bytes. They fill half of a product.
INLINE void mma_words(CONTEXT_PARAMETERS, int *sums, uint upper, uint lower, uint weights) {
  mma_bytes(CONTEXT, sums, (uint4)(upper, lower, 0, 0), (uint2)(weights, 0));
}

// A lane has a word for each half of a block's columns.
INLINE void multiply_bytes(CONTEXT_PARAMETERS, int *sums, int upper, int lower, const uint2 *w) {
  mma_words(CONTEXT, sums, upper, lower, w[0].x);
  mma_words(CONTEXT, sums + 4, upper, lower, w[0].y);
}
