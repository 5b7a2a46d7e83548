#pragma symbols mma_words Fragment_bytes Weights_bytes load_bytes multiply_bytes vector_of_bytes
// Blocks of 16x16x16 on the tensor cores, from words of four bytes. They fill half of a product.
INLINE void mma_words(CONTEXT_PARAMETERS, int *sums, uint upper, uint lower, uint weights) {
  mma_bytes(CONTEXT, sums, (uint4)(upper, lower, 0, 0), (uint2)(weights, 0));
}

// A lane has a word for each half of a block's columns.
typedef uint2 Fragment_bytes;
typedef uint2 Weights_bytes;
#define PITCH_bytes SUBGROUP_SIZE
INLINE Weights_bytes load_bytes(global const uint2 *from) { return *from; }

INLINE void multiply_bytes(CONTEXT_PARAMETERS, int *sums, int upper, int lower, Weights_bytes w) {
  mma_words(CONTEXT, sums, upper, lower, w.x);
  mma_words(CONTEXT, sums + 4, upper, lower, w.y);
}

INLINE int4 vector_of_bytes(const int *sums, int row) {
  return (int4)(sums[2 * row], sums[2 * row + 1], sums[2 * row + 4], sums[2 * row + 5]);
}
