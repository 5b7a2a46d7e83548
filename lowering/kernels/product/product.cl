// The main loop: a stage is multiplied while later ones are on their way.
#define RING_INPUTS (OPERAND(memory) + RING_AT(stage, step))
#define BESIDE (OPERAND(memory) + SIDE_AT(stage, step))

#if HAS_OFFSETS
// What the weights' zero point adds to each sum of a row.
#define ADD_OFFSETS(i, left) multiply(CONTEXT, offsets[i], left, WEIGHTS_OF(WEIGHTS_ZERO), true)
#else
#define ADD_OFFSETS(i, left)
#endif

// Multiplies the unit's share of a stage. Its first product starts the sums anew, unless it `adds`.
#define MULTIPLY(inputs, weights, adds)                                                      \
  FOR_STEPS UNROLL for (uint k = 0; k < PIECES / SPLITS; k += TILE_PIECES) {                 \
    const uint piece = SPLIT_OF(unit) * (PIECES / SPLITS) + k;                               \
    Weights right[ACROSS];                                                                   \
    UNROLL for (int j = 0; j < ACROSS; j++)                                                  \
      right[j] = load_weights(CONTEXT, weights, TILE_COLUMN(unit, j), piece);                \
    UNROLL for (int i = 0; i < DOWN; i++) {                                                  \
      const Inputs left = load_inputs(CONTEXT, inputs, TILE_ROW(unit, i), piece);            \
      UNROLL for (int j = 0; j < ACROSS; j++)                                                \
        multiply(CONTEXT, sums[i][j], left, right[j], (adds) || step || k);                  \
      ADD_OFFSETS(i, left);                                                                  \
    }                                                                                        \
  }

#if SPLITS_FLOATS
// The rests of the inputs, those of the weights, and then the leading bits of both.
#define MULTIPLY_STAGE                                \
  MULTIPLY(BESIDE, RING_INPUTS + INPUT_SLOTS, false)  \
  MULTIPLY(RING_INPUTS, BESIDE + INPUT_SLOTS, true)   \
  MULTIPLY(RING_INPUTS, RING_INPUTS + INPUT_SLOTS, true)
#else
#define MULTIPLY_STAGE \
  MULTIPLY(RING_INPUTS, UNPACKS_BESIDE ? BESIDE : RING_INPUTS + INPUT_SLOTS, !KEEPS_TOTALS)
#endif

// In local memory: memory.
KERNEL_BODY {
#if LANES == 1 && ROW_UNITS > 1
  // Local memory serves a pair of neighbours at once if they read the same row, or the same column.
  const uint thread = get_local_id(0), pair = thread / 2;
  const uint unit = (pair / COLUMN_UNITS * 2 + thread % 2) * COLUMN_UNITS + pair % COLUMN_UNITS;
#else
  const uint unit = same_in_warp(get_local_id(0) / LANES);
#endif
  const uint tile = PHASES > 1 ? get_group_id(0) % PHASE_TILES : get_group_id(0);
  const uint first_row = tile / COLUMN_TILES * GROUP_ROWS;
  const uint first_column = tile % COLUMN_TILES * GROUP_COLUMNS;
  const uint stages = STEPS_OF(tap_count(PHASE)) / (PARTS * STEPS);

  Place origins[PASSES(INPUT_ITEMS)];
  UNROLL for (uint pass = 0; pass < PASSES(INPUT_ITEMS); pass++)
    origins[pass] = row_origin(first_row + (pass * THREADS + get_local_id(0)) / PIECES);
  // These copies join the first stage's batch.
  if (EARLY_WEIGHTS)
    _Pragma("unroll 1") for (uint stage = 0; stage < BUFFERS - 1 && stage < stages; stage++)
      fetch_weights(CONTEXT, memory, 0, first_column, stage);
  AWAIT_INPUTS;
  _Pragma("unroll 1") for (uint stage = 0; stage < BUFFERS - 1; stage++) {
    Held held;
    if (stage < stages) {
      fetch_inputs(CONTEXT, memory, &held, origins, stage);
      if (!EARLY_WEIGHTS) fetch_weights(CONTEXT, memory, &held, first_column, stage);
      place(CONTEXT, memory, &held, first_column, stage);
    }
    COMMIT_COPIES;
  }
  AWAIT_COPIES(BUFFERS - 2);
  prepare(CONTEXT, memory, first_column, 0);

  Sum sums[DOWN][ACROSS][LANE_SUMS];
  Total totals[DOWN][ACROSS][LANE_SUMS];
  Total offsets[DOWN][LANE_SUMS] = {{0}};
#define FOR_MY_SUMS FOR_MY_TILES UNROLL for (int s = 0; s < LANE_SUMS; s++)
  FOR_MY_SUMS sums[i][j][s] = (Sum)(0);
  FOR_MY_SUMS totals[i][j][s] = 0;
  uint end = stages;
  if (SPLITS_FLOATS || UNPACKS_BESIDE) HIDE_COUNT(end);
  _Pragma("unroll 1") for (uint stage = 0; stage < end; stage++) {
    const uint ahead = stage + BUFFERS - 1;
    Held held;
    SHOW_TO_PRODUCTS;
    barrier(CLK_LOCAL_MEM_FENCE);
#if ASYNC_PRODUCTS
    START_PRODUCTS(sums[0][0]);
    MULTIPLY_STAGE
    COMMIT_PRODUCTS;
#endif
    if (ahead < stages) {
      fetch_inputs(CONTEXT, memory, &held, origins, ahead);
      fetch_weights(CONTEXT, memory, &held, first_column, ahead);
    }
#if !ASYNC_PRODUCTS
    MULTIPLY_STAGE
#endif
#if LANES == 1
    FOR_MY_SUMS SETTLE(sums[i][j][s]);
#endif
    if (ahead < stages) place(CONTEXT, memory, &held, first_column, ahead);
    COMMIT_COPIES;
    AWAIT_COPIES(BUFFERS - 2);
    if (stage + 1 < stages) prepare(CONTEXT, memory, first_column, stage + 1);
    AWAIT_PRODUCTS(sums[0][0]);
    // Tensor cores round their sums toward zero, and halves are short. Over a long sum that would show.
    if (KEEPS_TOTALS) FOR_MY_SUMS totals[i][j][s] += SUM_AS_FLOAT(sums[i][j][s]);
  }
  if (!KEEPS_TOTALS) FOR_MY_SUMS totals[i][j][s] = SUM_AS_FLOAT(sums[i][j][s]);
  if (HAS_OFFSETS) FOR_MY_SUMS totals[i][j][s] -= offsets[i][s];
  store_sums(CONTEXT, memory, totals, unit, first_row, first_column);
}
