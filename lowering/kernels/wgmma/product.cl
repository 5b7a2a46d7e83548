// Both operands pass through a ring of BUFFERS turns of STEPS stages. What the tensor cores can't
// read as it is stored goes on to one of two turns beside the ring, while the last is multiplied.
// PARTS work groups share the depth.
#define INPUT_PIECES (8 * GROUP_ROWS)
#define STAGE_PIECES (INPUT_PIECES + GROUP_COLUMNS * WEIGHT_PIECES)
#define SIDE_PIECES (FLOATS ? STAGE_PIECES : 8 * GROUP_COLUMNS)
#define RING_AT(turn, step) (((uint)(turn) % BUFFERS * STEPS + (step)) * STAGE_PIECES)
#define SIDE_AT(turn, step) \
  (BUFFERS * STEPS * STAGE_PIECES + ((uint)(turn) % 2 * STEPS + (step)) * SIDE_PIECES)
#define PART (PARTS > 1 ? (uint)get_group_id(1) : 0)
#define STAGE_OF(turn, step) (PART * (STAGES_OF(TAPS) / PARTS) + (turn) * STEPS + (step))
#define FOR_STEPS UNROLL for (uint step = 0; step < STEPS; step++)
#define SUMS (TILE_ROWS / 2)

INLINE void fetch_inputs(CONTEXT_PARAMETERS, local uint4 *to, const Place *origins, uint stage) {
  const uint own = PIECE_AT(get_local_id(0)), piece = 8 * stage + own;
  // With the taps innermost, most of a stage is still in the first-level cache from the last.
  const uint tap = TAPS_INNERMOST ? stage % TAPS : piece / TAP_PIECES;
  const int d = (TAPS_INNERMOST ? stage / TAPS * 8 + own : piece % TAP_PIECES) * PIECE_VALUES;
  const int c = GROUP * DEPTH + d;
  const bool in_depth = TAP_PIECES % 8 == 0 || tap < tap_count(PHASE);
  FOR_MY_PIECES(i, INPUT_PIECES) {
    const Place p = under_tap(origins[done / THREADS], tap, PHASE);
    const bool exists = in_depth && readable(p);
#if COPIES
    if (TAPS > 1) copy_async_through_cache(to + i, INPUT_ADDRESS, exists);
    else copy_async(to + i, INPUT_ADDRESS, exists);
#elif FLOATS
    to[i] = as_uint4(exists ? input(p, c) : (float4)(0));
#else
    to[i] = (uint4)(pack_half4(exists ? input(p, c) : (float4)(0)),
                    pack_half4(exists && d + 4 < DEPTH ? input(p, c + 4) : (float4)(0)));
#endif
  }
}

// A thread reads only the pieces that it has fetched itself, so no barrier comes first.
INLINE void prepare(CONTEXT_PARAMETERS, local uint4 *memory, uint first_column, uint turn) {
  FOR_STEPS {
    local const uint4 *inputs = memory + RING_AT(turn, step), *weights = inputs + INPUT_PIECES;
    local uint4 *to = memory + SIDE_AT(turn, step);
#if FLOATS
    FOR_MY_PIECES(i, INPUT_PIECES) to[i] = as_uint4(rest_of(as_float4(inputs[i])));
    FOR_MY_PIECES(i, 8 * GROUP_COLUMNS)
      to[INPUT_PIECES + i] = as_uint4(rest_of(as_float4(weights[i])));
#elif WEIGHT_PIECES < 8
    unpack_weights(CONTEXT, to, weights, first_column, STAGE_OF(turn, step));
#endif
  }
}

#define FETCH(turn)                                                                   \
  if ((turn) < turns) FOR_STEPS {                                                    \
    local uint4 *to = memory + RING_AT(turn, step);                                   \
    fetch_inputs(CONTEXT, to, origins, STAGE_OF(turn, step));                         \
    fetch_weights(CONTEXT, to + INPUT_PIECES, first_column, STAGE_OF(turn, step));    \
  }                                                                                    \
  COMMIT_COPIES
#define INPUTS (OPERAND(memory) + RING_AT(turn, step))
#define BESIDE (OPERAND(memory) + SIDE_AT(turn, step))
#define MULTIPLY(left, right, adds)                                                    \
  FOR_STEPS UNROLL for (int piece = 0; piece < 8 / SPLITS; piece += 2)                 \
    multiply(sums, (left) + my_weights + piece, (right) + my_inputs + piece, adds || step || piece)

#if PARTS > 1
#define finish(p, c, sums) (sums)
#define write(p, c, sums)                                                                      \
  ((global FINISHED *)PARTIAL)[(PART * ROWS + row_of(p, DST_H, DST_W)) * ((OUTPUTS + 3) / 4) + \
                               (c) / 4] = (sums)
#endif

KERNEL(THREADS) ENTRY(PARAMETERS) {
  LARGE_LOCAL(memory, LOCAL_BYTES);
  const uint thread = get_local_id(0), team = uniform(thread / 128);
  const uint split = team / COLUMN_TEAMS / ROW_TEAMS;
  const uint team_row = team / COLUMN_TEAMS % ROW_TEAMS * TILE_ROWS;
  const uint team_column = team % COLUMN_TEAMS * 64;
  const uint my_inputs = 8 * team_row + split * 8 / SPLITS;
  const uint my_weights = 8 * team_column + split * 8 / SPLITS;
  const uint first_row = get_group_id(0) / COLUMN_TILES * GROUP_ROWS;
  const uint first_column = get_group_id(0) % COLUMN_TILES * GROUP_COLUMNS;
  const uint turns = STAGES_OF(tap_count(PHASE)) / (PARTS * STEPS);

  Place origins[(INPUT_PIECES + THREADS - 1) / THREADS];
  UNROLL for (uint done = 0; done < INPUT_PIECES; done += THREADS)
    origins[done / THREADS] = row_origin(first_row + (done + thread) / 8);
  _Pragma("unroll 1") for (uint turn = 0; turn < BUFFERS - 1; turn++) { FETCH(turn); }
  AWAIT_COPIES(BUFFERS - 2);
  prepare(CONTEXT, memory, first_column, 0);

  float sums[SUMS] = {0}, totals[SUMS] = {0};
  _Pragma("unroll 1") for (uint turn = 0; turn < turns; turn++) {
    SHOW_TO_PRODUCTS;
    barrier(CLK_LOCAL_MEM_FENCE);
    START_PRODUCTS(sums);
#if FLOATS
    MULTIPLY(INPUTS + INPUT_PIECES, BESIDE, false);
    MULTIPLY(BESIDE + INPUT_PIECES, INPUTS, true);
#endif
    MULTIPLY(WEIGHT_PIECES < 8 ? BESIDE : INPUTS + INPUT_PIECES, INPUTS, true);
    COMMIT_PRODUCTS;
    FETCH(turn + BUFFERS - 1);
    AWAIT_COPIES(BUFFERS - 2);
    if (turn + 1 < turns) prepare(CONTEXT, memory, first_column, turn + 1);
    AWAIT_PRODUCTS(sums);
    // Tensor cores turn their sums toward zero, which over a long one would show in floats.
    if (FLOATS) UNROLL for (int i = 0; i < SUMS; i++) totals[i] += sums[i];
  }

  // The sums pass through local memory, so that neighbouring threads finish neighbouring channels.
#define PITCH (GROUP_COLUMNS / 4 + 1)
#define TOTAL(i) (FLOATS ? totals[i] : sums[i])
  local float4 *tile = (local float4 *)memory;
  local float2 *mine = (local float2 *)(tile + (split * GROUP_ROWS + team_row + thread % 4 * 2) * PITCH) +
                       team_column / 2 + thread % 128 / 4;
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL for (int i = 0; i < SUMS; i += 4)
    UNROLL for (int row = 0; row < 2; row++)
      mine[(2 * i + row) * 2 * PITCH] = (float2)(TOTAL(i + row), TOTAL(i + row + 2));
  barrier(CLK_LOCAL_MEM_FENCE);

#define ROW_THREADS (GROUP_COLUMNS / 4 / MATRICES)
#define ROW_STEP (THREADS / ROW_THREADS)
  const uint vector = thread % ROW_THREADS, c = first_column / MATRICES + 4 * vector;
  const uint end = min((uint)GROUP_ROWS, ROWS - first_row);
  if (c >= OUTPUTS) return;
  float4 scales[MATRICES];
  UNROLL for (int m = 0; m < MATRICES; m++) scales[m] = LATE_SCALES(m, c);
  // All that a batch reads is asked for before any of it is stored.
  _Pragma("unroll 1") for (uint first = thread / ROW_THREADS; first < end; first += BATCH * ROW_STEP) {
    FINISHED values[BATCH];
    Place places[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++) {
      const uint row = min(first + i * ROW_STEP, end - 1);
      float4 parts[MATRICES];
      UNROLL for (int m = 0; m < MATRICES; m++) {
        local const float4 *from = tile + row * PITCH + m * ROW_THREADS + vector;
        parts[m] = *from;
        UNROLL for (int part = 1; part < SPLITS; part++) parts[m] += from[part * GROUP_ROWS * PITCH];
        parts[m] *= scales[m];
      }
      const Place p = places[i] = destination(first_row + row, PHASE);
      values[i] = finish(OVERHANGS ? at(p.b, min(p.y, DST_H - 1), min(p.x, DST_W - 1)) : p,
                         GROUP * OUTPUTS + c, JOINED(float8, parts[0], parts[MATRICES - 1]));
    }
    UNROLL for (int i = 0; i < BATCH; i++)
      if (first + i * ROW_STEP < end && (!OVERHANGS || inside(places[i], DST_H, DST_W)))
        write(places[i], GROUP * OUTPUTS + c, values[i]);
  }
}
