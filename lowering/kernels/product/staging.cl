// Both operands pass through a ring of BUFFERS stages in local memory, of STEPS steps each. They get
// there by asynchronous copies, or through registers. What a copy can't leave as the instruction
// needs it is prepared in one of two stages beside the ring, while the stage before is multiplied.
#pragma symbols Held fetch_inputs fetch_weights place prepare
#define WEIGHT_ITEMS (GROUP_COLUMNS * ITEMS_A_ROW)
#define MY_INPUT_SLOT(i) (INPUT_PADDING ? INPUT_SLOT((i) / PIECES, (i) % PIECES) : (i))
#ifndef MY_WEIGHT_SLOT
#define MY_WEIGHT_SLOT(i) (INPUT_SLOTS + (WEIGHT_PADDING ? WEIGHT_SLOT((i) / PIECES, (i) % PIECES) : (i)))
#endif
#define UNPACKS_BESIDE (UNPACKS && COPIES_WEIGHTS)

#define RING_AT(stage, step) (((uint)(stage) % BUFFERS * STEPS + (step)) * RING_SLOTS)
#define SIDE_AT(stage, step) (FIRST_SIDE_SLOT + ((uint)(stage) % 2 * STEPS + (step)) * SIDE_SLOTS)
#define STEP_OF(stage, step) (PART * (STEPS_OF(TAPS) / PARTS) + (stage) * STEPS + (step))
#define FOR_STEPS UNROLL for (uint step = 0; step < STEPS; step++)

// A thread's share of a stage, on its way through registers.
typedef struct { uint4 inputs[STEPS][PASSES(INPUT_ITEMS)], weights[STEPS][PASSES(WEIGHT_ITEMS)]; } Held;

INLINE void fetch_inputs(CONTEXT_PARAMETERS, local uint4 *memory, Held *held, const Place *origins,
                         uint stage) {
  FOR_STEPS FOR_MY_ITEMS(i, INPUT_ITEMS)
    held->inputs[step][pass] = fetch_input(CONTEXT, memory + RING_AT(stage, step) + MY_INPUT_SLOT(i),
                                           origins[pass], STEP_OF(stage, step));
}

INLINE void fetch_weights(CONTEXT_PARAMETERS, local uint4 *memory, Held *held, uint first_column,
                          uint stage) {
  FOR_STEPS FOR_MY_ITEMS(i, WEIGHT_ITEMS) {
#if COPIES_WEIGHTS
    copy_async(memory + RING_AT(stage, step) + (UNPACKS ? INPUT_SLOTS + i : MY_WEIGHT_SLOT(i)),
               weight_address(first_column, i, STEP_OF(stage, step)), true);
#else
    held->weights[step][pass] = load_weight(first_column, i, STEP_OF(stage, step));
#endif
  }
}

// Moves what was fetched into registers on to the ring.
INLINE void place(CONTEXT_PARAMETERS, local uint4 *memory, const Held *held, uint first_column,
                  uint stage) {
  FOR_STEPS {
    local uint4 *to = memory + RING_AT(stage, step);
#if !COPIES_INPUTS
    FOR_MY_ITEMS(i, INPUT_ITEMS) to[MY_INPUT_SLOT(i)] = held->inputs[step][pass];
#endif
#if !COPIES_WEIGHTS && UNPACKS
    FOR_MY_ITEMS(i, WEIGHT_ITEMS)
      unpack_weight(CONTEXT, to + INPUT_SLOTS, held->weights[step][pass], first_column, i,
                    STEP_OF(stage, step));
#elif !COPIES_WEIGHTS
    FOR_MY_ITEMS(i, WEIGHT_ITEMS) to[MY_WEIGHT_SLOT(i)] = held->weights[step][pass];
#endif
  }
}

// A thread reads only what it has fetched itself, so no barrier comes first.
INLINE void prepare(CONTEXT_PARAMETERS, local uint4 *memory, uint first_column, uint stage) {
  FOR_STEPS {
    local const uint4 *from = memory + RING_AT(stage, step);
    local uint4 *to = memory + SIDE_AT(stage, step);
#if SPLITS_FLOATS
    FOR_MY_ITEMS(i, INPUT_ITEMS)
      to[MY_INPUT_SLOT(i)] = as_uint4(rest_of(as_float4(from[MY_INPUT_SLOT(i)])));
    FOR_MY_ITEMS(i, WEIGHT_ITEMS)
      to[MY_WEIGHT_SLOT(i)] = as_uint4(rest_of(as_float4(from[MY_WEIGHT_SLOT(i)])));
#elif UNPACKS_BESIDE
    FOR_MY_ITEMS(i, WEIGHT_ITEMS)
      unpack_weight(CONTEXT, to, from[INPUT_SLOTS + i], first_column, i, STEP_OF(stage, step));
#endif
  }
}
