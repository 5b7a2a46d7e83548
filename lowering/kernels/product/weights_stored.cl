// The weights come as the file has them, in chunks that each become one or more pieces.
// Of a gated layer, each matrix has half of a work group's columns.
#pragma symbols matrix_in output_in late_scales pair_of unpacked_piece unpack_weight
#define ITEMS_A_ROW (PIECES * PIECE_VALUES / CHUNK)
#define GROUP_OUTPUTS (GROUP_COLUMNS / MATRICES)

INLINE int matrix_in(uint row) { return MATRICES > 1 && row >= GROUP_OUTPUTS; }
INLINE uint output_in(uint row, uint first_column) {
  return min(first_column / MATRICES + COLUMN_IN(row) % GROUP_OUTPUTS, OUTPUTS - 1u);
}
#define weight_address(first_column, i, step)                                                  \
  chunk_address(CONTEXT, matrix_in((i) / ITEMS_A_ROW), output_in((i) / ITEMS_A_ROW, first_column), \
                (step) * ITEMS_A_ROW + (UNPACKS ? (i) % ITEMS_A_ROW : PIECE_OF(i)))
#define load_weight(first_column, i, step) load_words(weight_address(first_column, i, step))

#if SCALES_LATE
// The scale of a whole row is applied to its sum, and so is that of inputs counted in steps.
INLINE float4 late_scales(CONTEXT_PARAMETERS, int m, uint c) {
#define LATE(k) scale_of(CONTEXT, m, BLOCK_OF(min(c + k, OUTPUTS - 1u), 0))
  return (float4)(LATE(0), LATE(1), LATE(2), LATE(3)) * INPUT_STEP;
}
#define LATE_SCALES(m, c) late_scales(CONTEXT, m, c)
#endif

#if UNPACKS_PAIRS
// Values 2 * i and 2 * i + 1 of the chunk.
INLINE uint pair_of(const Chunk *chunk, int i) {
  // Under the exponent that gives its lowest bit the value 1, a field is an exact half.
  const uint shift = 2 * i * BITS % 32, low = shift % 8, high = (shift + BITS) % 8;
  const uint ones = 1 << low | 1 << high << 16;
  const uint zero = (25 - low) << 10 | (25 - high) << 26 | ones << (BITS - 1);
  const uint bytes = spread_bytes(chunk->words[2 * i * BITS / 32], shift / 8, (shift + BITS) / 8);
  const uint pair = subtract_pairs(mask_and_flip(bytes, ones * ((1 << BITS) - 1), zero), zero);
  return SCALES_LATE ? pair : multiply_pairs(pair, chunk->scale_bits * 0x10001u);
}
#endif

#if UNPACKS
INLINE uint4 unpacked_piece(const Chunk *chunk, int k) {
  const float scale = SCALES_LATE ? 1 : scale_from(chunk->scale_bits);
#if UNPACKS_PAIRS
  return (uint4)(pair_of(chunk, 4 * k), pair_of(chunk, 4 * k + 1), pair_of(chunk, 4 * k + 2),
                 pair_of(chunk, 4 * k + 3));
#elif HALF_OPERANDS
  return (uint4)(pack_half4(unpacked4(chunk, 2 * k) * scale), pack_half4(unpacked4(chunk, 2 * k + 1) * scale));
#else
  return as_uint4(unpacked4(chunk, k) * scale);
#endif
}

INLINE void unpack_weight(CONTEXT_PARAMETERS, local uint4 *to, uint4 words, uint first_column, uint i,
                          uint step) {
  const uint row = i / ITEMS_A_ROW, first_piece = i % ITEMS_A_ROW * (CHUNK / PIECE_VALUES);
  Chunk chunk;
  UNROLL for (int k = 0; k < CHUNK / PIECE_VALUES; k++) {
    if (k * PIECE_VALUES % SHARING_A_SCALE == 0) {
      const uint term = (step * PIECES + first_piece + k) * PIECE_VALUES;
      const uint block = BLOCK_OF(output_in(row, first_column), term);
      chunk = chunk_of(CONTEXT, words, matrix_in(row), block);
    }
    to[WEIGHT_SLOT(row, first_piece + k)] = unpacked_piece(&chunk, k);
  }
}
#endif
