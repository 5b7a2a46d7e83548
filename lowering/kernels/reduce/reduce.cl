// SPLITS threads share each output, and combine their parts as a tree in local memory.
// Neighbouring threads read neighbouring memory, whichever axes are reduced.
#pragma symbols combine Part
#define OUTPUTS (THREADS / SPLITS)
#define SPLIT_STRIDE (REDUCES_CHANNELS ? 1 : OUTPUTS)

typedef struct { total_t value; int index; } Part;

INLINE Part combine(Part a, Part b) {
#if WANTS_INDEX
  // The first NaN wins, then the best value, then the first of equals.
  const bool a_nan = a.value != a.value, b_nan = b.value != b.value;
  const bool tie = a.value == b.value || (a_nan && b_nan);
  return (tie ? a.index < b.index : a_nan || COMBINE(a.value, b.value)) ? a : b;
#else
  return (Part){COMBINE(a.value, b.value), 0};
#endif
}

// In local memory: totals, indices.
KERNEL_BODY {
  const uint thread = get_local_id(0), split = thread / SPLIT_STRIDE % SPLITS;
  const uint output = REDUCES_CHANNELS ? thread / SPLITS : thread % OUTPUTS;
  const uint item = get_group_id(0) * OUTPUTS + output;
  const bool exists = item < DST_B * DST_H * DST_W * SLICES;
  const Place p = place_of(item / SLICES, DST_H, DST_W);
  const int c = item % SLICES * LANES;

  const Part nothing = {(total_t)(IDENTITY), COUNT};
  Part part = nothing;
  // A long sum goes in runs, since a large total would round its small terms away.
  for (int start = 0; exists && start < COUNT; start += RUN) {
    Part run = nothing;
    _Pragma("unroll 4") for (int k = start + split; k < min(start + RUN, COUNT); k += SPLITS)
      run = combine(run, (Part){TERM, k});
    part = RUN < COUNT ? combine(part, run) : run;
  }
#if SPLITS > 1
  for (uint distance = SPLITS / 2; distance > 0; distance /= 2) {
    if (split >= distance && split < 2 * distance) {
      totals[thread] = part.value;
      if (WANTS_INDEX) indices[thread] = part.index;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint other = thread + distance * SPLIT_STRIDE;
    if (split < distance) part = combine(part, (Part){totals[other], WANTS_INDEX ? indices[other] : 0});
  }
#endif
#if REDUCES_CHANNELS && LANES > 1
  // Each round combines neighbouring lanes, until the first holds them all.
  UNROLL for (int n = 1; n < LANES; n *= 2) {
    const total_t v = part.value;
    part = combine((Part){(total_t)(v.even, v.even)}, (Part){(total_t)(v.odd, v.odd)});
  }
#endif
  if (exists && split == 0) store(p, c, RESULT(part));
}
