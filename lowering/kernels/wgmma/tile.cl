// A work group multiplies GROUP_ROWS pixels by GROUP_COLUMNS columns of weights, in stages that are
// eight pieces of 16 bytes deep. Each team of four warps takes TILE_ROWS by 64 of that, and SPLITS
// teams share the depth.
#define THREADS (128 * ROW_TEAMS * COLUMN_TEAMS * SPLITS)
#define GROUP_ROWS (TILE_ROWS * ROW_TEAMS)
#define GROUP_COLUMNS (64 * COLUMN_TEAMS)
#define PIECE_VALUES (FLOATS ? 4 : 8)
#define TAP_PIECES ((DEPTH + PIECE_VALUES - 1) / PIECE_VALUES)
#define STAGES_OF(taps) (((taps) * TAP_PIECES + 7) / 8)
// Rows trade pieces, to fall on other banks. This piece of the row lies at place `i` of a stage.
#define PIECE_AT(i) (((i) ^ (i) / 8) % 8)
#define FOR_MY_PIECES(i, count)                            \
  UNROLL for (uint done = 0; done < (count); done += THREADS) \
    for (uint i = done + get_local_id(0), once = 1; once && (done + THREADS <= (count) || i < (count)); once = 0)
