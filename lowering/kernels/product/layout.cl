// A work group multiplies GROUP_ROWS rows by GROUP_COLUMNS columns of weights. Each of its units,
// the LANES threads that execute an instruction together, takes UNIT_ROWS by UNIT_COLUMNS of that.
// SPLITS units, and PARTS work groups, share each sum.
// The depth is cut into steps of PIECES pieces, and a piece is 16 bytes of one row of an operand.
#pragma symbols Operand Total Total2 Total4
typedef TOTAL Total;
typedef TOTAL Total2 __attribute__((ext_vector_type(2)));
typedef TOTAL Total4 __attribute__((ext_vector_type(4)));
#define THREADS (LANES * ROW_UNITS * COLUMN_UNITS * SPLITS)
#define GROUP_ROWS (UNIT_ROWS * ROW_UNITS)
#define GROUP_COLUMNS (UNIT_COLUMNS * COLUMN_UNITS)
#define PIECE_VALUES (BYTES ? 16 : HALF_OPERANDS ? 8 : 4)
#define STEP_VECTORS (PIECES * PIECE_VALUES / 4)
#define TAP_VECTORS ((DEPTH + 3) / 4)
#define STEPS_OF(taps) (((taps) * TAP_VECTORS + STEP_VECTORS - 1) / STEP_VECTORS)
#define PART (PARTS > 1 ? (uint)get_group_id(1) : 0)

// Where a piece lies in a step of an operand, so that neighbouring rows fall on other banks.
#if INPUT_PADDING
#define INPUT_SLOT(row, piece) ((row) * PIECES + (row) / INPUT_PADDING + (piece))
#define WEIGHT_SLOT(row, piece) ((row) * PIECES + (row) / WEIGHT_PADDING + (piece))
#define PIECE_OF(i) ((i) % PIECES)
#else
#define INPUT_SLOT(row, piece) ((row) * 8 + ((piece) ^ (row) % 8))
#define WEIGHT_SLOT INPUT_SLOT
// The piece that lies in slot `i`. Copies are quickest when they write their slots in order.
#define PIECE_OF(i) (((i) ^ (i) / 8) % 8)
#endif

// The threads share out `count` items. In each `pass`, a thread has the item `i`.
#define PASSES(count) (((count) + THREADS - 1) / THREADS)
#define FOR_MY_ITEMS(i, count)                                  \
  UNROLL for (uint pass = 0; pass < PASSES(count); pass++)      \
    for (uint i = pass * THREADS + get_local_id(0), once = 1;   \
         once && ((pass + 1) * THREADS <= (count) || i < (count)); once = 0)

#if !ASYNC_PRODUCTS
typedef local const uint4 *Operand;
#define OPERAND(pointer) (pointer)
#define same_in_warp(value) (value)
#define SHOW_TO_PRODUCTS
#define START_PRODUCTS(sums)
#define COMMIT_PRODUCTS
#define AWAIT_PRODUCTS(sums)
#endif
