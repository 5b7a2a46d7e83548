// The weights are another tensor, which has a row for each term. Neighbouring threads read
// neighbouring columns of it.
#pragma symbols four_weights tensor_piece
#define ITEMS_A_ROW PIECES
#define WEIGHT_ROW(i) ((i) % GROUP_COLUMNS)
#define WEIGHT_ITEM(i) ((i) / GROUP_COLUMNS)
#define MY_WEIGHT_SLOT(i) (INPUT_SLOTS + WEIGHT_SLOT(WEIGHT_ROW(i), WEIGHT_ITEM(i)))

INLINE float4 four_weights(CONTEXT_PARAMETERS, uint k, uint column) {
  const Place p = destination(0, PHASE), matrix = WEIGHT_MATRIX;
  float terms[4];
  UNROLL for (uint i = 0; i < 4; i++)
    terms[i] = DEPTH % (4 * STEP_VECTORS) == 0 || k + i < DEPTH
                   ? weight(at(matrix.b, matrix.y, k + i), column) : 0;
  return (float4)(terms[0], terms[1], terms[2], terms[3]);
}

INLINE uint4 tensor_piece(CONTEXT_PARAMETERS, uint first_column, uint i, uint step) {
  const uint column = min(first_column + COLUMN_IN(WEIGHT_ROW(i)), OUTPUTS - 1u);
  const uint k = (step * PIECES + WEIGHT_ITEM(i)) * PIECE_VALUES;
  const float4 first = four_weights(CONTEXT, k, column);
  if (!HALF_OPERANDS) return as_uint4(first);
  return (uint4)(pack_half4(first), pack_half4(four_weights(CONTEXT, k + 4, column)));
}
#define load_weight(first_column, i, step) tensor_piece(CONTEXT, first_column, i, step)
