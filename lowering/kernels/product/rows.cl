// The rows of the product are pixels under a window. A thread fetches the same piece of several.
#pragma symbols Term term_of input_vector fetch_input
#define INPUT_ITEMS (GROUP_ROWS * PIECES)

// Four neighbouring terms of a sum.
typedef struct { uint tap; int c; } Term;

INLINE Term term_of(CONTEXT_PARAMETERS, uint step, uint vector) {
  // With the taps innermost, most of a step is still in the first-level cache from the last.
  if (TAPS_INNERMOST) return (Term){step % TAPS, GROUP * DEPTH + 4 * (step / TAPS * STEP_VECTORS + vector)};
  const uint index = step * STEP_VECTORS + vector;
  return (Term){index / TAP_VECTORS, GROUP * DEPTH + 4 * (index % TAP_VECTORS)};
}

#define EXISTS(p, term) ((TAP_VECTORS % STEP_VECTORS == 0 || (term).tap < tap_count(PHASE)) && readable(p))

#if BYTES && !defined(INPUT_ADDRESS)
INLINE uint input_vector(CONTEXT_PARAMETERS, Place origin, Term term) {
  const Place p = under_tap(origin, term.tap, PHASE);
  return (EXISTS(p, term) ? input(p, term.c) : PADDING_WORD) ^ INPUT_FLIP;
}
#elif !defined(INPUT_ADDRESS)
INLINE float4 input_vector(CONTEXT_PARAMETERS, Place origin, Term term) {
  const Place p = under_tap(origin, term.tap, PHASE);
  return EXISTS(p, term) ? input(p, term.c) : (float4)(0);
}
#endif

// Gives the thread's piece of a row; or, if it COPIES_INPUTS, starts that on its way to `to`.
INLINE uint4 fetch_input(CONTEXT_PARAMETERS, local uint4 *to, Place origin, uint step) {
  const uint vector = PIECE_OF(get_local_id(0)) * (PIECE_VALUES / 4);
  const Term term = term_of(CONTEXT, step, vector);
#ifdef INPUT_ADDRESS
  const Place p = under_tap(origin, term.tap, PHASE);
  const int c = term.c;
#if COPIES_INPUTS && defined(PADDING_ADDRESS)
  global const void *from = EXISTS(p, term) ? (global const void *)INPUT_ADDRESS : PADDING_ADDRESS;
  copy_async_through_cache(to, from, true);
  return 0;
#elif COPIES_INPUTS
  if (TAPS > 1) copy_async_through_cache(to, INPUT_ADDRESS, EXISTS(p, term));
  else copy_async(to, INPUT_ADDRESS, EXISTS(p, term));
  return 0;
#elif BYTES
  return (EXISTS(p, term) ? *(global const uint4 *)INPUT_ADDRESS : (uint4)(PADDING_WORD)) ^ INPUT_FLIP;
#else
  return EXISTS(p, term) ? *(global const uint4 *)INPUT_ADDRESS : (uint4)(0);
#endif
#elif BYTES
#define INPUT_WORD(k) input_vector(CONTEXT, origin, term_of(CONTEXT, step, vector + (k)))
  return (uint4)(INPUT_WORD(0), INPUT_WORD(1), INPUT_WORD(2), INPUT_WORD(3));
#elif HALF_OPERANDS
  const Term next = TAP_VECTORS % 2 ? term_of(CONTEXT, step, vector + 1) : (Term){term.tap, term.c + 4};
  return (uint4)(pack_half4(input_vector(CONTEXT, origin, term)),
                 pack_half4(input_vector(CONTEXT, origin, next)));
#else
  return as_uint4(input_vector(CONTEXT, origin, term));
#endif
}
