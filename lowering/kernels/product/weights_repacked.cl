// The weights are packed in the order of their use: each step of a work group's columns is one run.
#define ITEMS_A_ROW PIECES
#define WEIGHT_INDEX(first_column, i, step) \
  (((PHASE * COLUMN_TILES + (first_column) / GROUP_COLUMNS) * STEPS_OF(TAPS) + (step)) * WEIGHT_ITEMS + (i))

#ifdef WEIGHTS
#define weight_address(first_column, i, step) \
  ((global const uint4 *)WEIGHTS + WEIGHT_INDEX(first_column, i, step))
#define load_weight(first_column, i, step) (*weight_address(first_column, i, step))
#else
#define load_weight(first_column, i, step) as_uint4(weights(WEIGHT_INDEX(first_column, i, step)))
#endif
