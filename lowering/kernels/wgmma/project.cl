// The weights come as they are stored. Of a gated layer, each matrix has half of a group's columns.
#define GROUP_OUTPUTS (GROUP_COLUMNS / MATRICES)
#define LATE_SCALES(m, c) late_scales(CONTEXT, m, c)

// Of each 16 rows of an operand, r and r + 8 meet in one thread, and so are neighbouring columns.
INLINE uint column_in(uint row) { return row / 16 * 16 + row % 8 * 2 + row / 8 % 2; }
INLINE int matrix_in(uint row) { return MATRICES > 1 && row >= GROUP_OUTPUTS; }
INLINE uint output_in(uint row, uint first_column) {
  return min(first_column / MATRICES + column_in(row) % GROUP_OUTPUTS, OUTPUTS - 1u);
}

INLINE void fetch_weights(CONTEXT_PARAMETERS, local uint4 *to, uint first_column, uint stage) {
  FOR_MY_PIECES(i, GROUP_COLUMNS * WEIGHT_PIECES) {
    const uint row = i / WEIGHT_PIECES, piece = WEIGHT_PIECES == 8 ? PIECE_AT(i) : i % WEIGHT_PIECES;
    const uint first = (output_in(row, first_column) * STAGES_OF(1) + stage) * WEIGHT_PIECES;
    copy_async(to + i, (global const uint4 *)VALUES(matrix_in(row)) + first + piece, true);
  }
}

#if WEIGHT_PIECES < 8
INLINE void unpack_weights(CONTEXT_PARAMETERS, local uint4 *to, local const uint4 *from,
                           uint first_column, uint stage) {
  FOR_MY_PIECES(i, GROUP_COLUMNS * WEIGHT_PIECES) {
    const uint row = i / WEIGHT_PIECES, first = i % WEIGHT_PIECES * 8 / WEIGHT_PIECES;
    const uint4 packed = from[i];
    const uint words[4] = {packed.x, packed.y, packed.z, packed.w};
    uint scale = 0;
    UNROLL for (int k = 0; k < 8 / WEIGHT_PIECES; k++) {
      const uint block = BLOCK_OF(output_in(row, first_column), 64 * stage + 8 * (first + k));
      if (!SCALES_LATE && k % (BLOCK % 32 ? 2 : 4) == 0)
        scale = ((global const ushort *)SCALES(matrix_in(row)))[block] * 0x10001u;
      to[8 * row + ((first + k) ^ row % 8)] =
          (uint4)(pair_of(words, 4 * k, scale), pair_of(words, 4 * k + 1, scale),
                  pair_of(words, 4 * k + 2, scale), pair_of(words, 4 * k + 3, scale));
    }
  }
}
#endif
