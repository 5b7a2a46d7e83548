// Combines a value over each run of `width` neighbouring threads, and gives all of them the result.
// `width` is a power of two, `parts` has room for THREADS floats, and the whole group must call.
#pragma symbols across_lanes across_team total4 total8 total16
#define COMBINED(a, b) (wants_max ? fmax(a, b) : (a) + (b))
// PoCL folds a call of `min` too late, and takes minutes over barriers that depend on one.
#define FEWER(a, b) ((a) < (b) ? (a) : (b))

#if SHUFFLES
// For a `width` of at most SHUFFLED_LANES.
INLINE float across_lanes(CONTEXT_PARAMETERS, float mine, uint width, bool wants_max) {
  UNROLL for (uint distance = width / 2; distance > 0; distance /= 2) {
    const float other = shuffle_xor(CONTEXT, mine, distance);
    mine = COMBINED(mine, other);
  }
  return mine;
}
#endif

INLINE float across_team(CONTEXT_PARAMETERS, local float *parts, float mine, uint width, bool wants_max) {
  const uint thread = get_local_id(0);
#if SHUFFLES
  const uint lanes = FEWER(width, SHUFFLED_LANES);
  mine = across_lanes(CONTEXT, mine, lanes, wants_max);
  if (width == lanes) return mine;
  const uint subgroups = width / lanes;
  local const float *ours = parts + thread / width * subgroups;
  if (thread % lanes == 0) parts[thread / lanes] = mine;
  barrier(CLK_LOCAL_MEM_FENCE);
  mine = ours[thread % FEWER(subgroups, lanes)];
  for (uint first = lanes; first < subgroups; first += lanes)
    mine = COMBINED(mine, ours[first + thread % lanes]);
  barrier(CLK_LOCAL_MEM_FENCE);
  return across_lanes(CONTEXT, mine, FEWER(subgroups, lanes), wants_max);
#else
#if SUBGROUPS
  // A reduction takes a whole sub-group, so none may hold threads of two teams.
  const uint lanes = get_max_sub_group_size();
  if (width == THREADS || width % lanes == 0) {
    mine = wants_max ? sub_group_reduce_max(mine) : sub_group_reduce_add(mine);
    if (width <= lanes) return mine;
    const uint subgroups = (width + lanes - 1) / lanes;
    local const float *ours = parts + thread / width * subgroups;
    if (thread % lanes == 0) parts[thread / lanes] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = ours[0];
    for (uint i = 1; i < subgroups; i++) mine = COMBINED(mine, ours[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    return mine;
  }
#endif
  for (uint distance = width / 2; distance > 0; distance /= 2) {
    parts[thread] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = COMBINED(mine, parts[thread ^ distance]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return mine;
#endif
}

#define team_sum(parts, mine, width) across_team(CONTEXT, parts, mine, width, false)
#define team_max(parts, mine, width) across_team(CONTEXT, parts, mine, width, true)

INLINE float total4(float4 v) { return (v.x + v.y) + (v.z + v.w); }
INLINE float total8(float8 v) { return total4(v.lo + v.hi); }
INLINE float total16(float16 v) { return total8(v.lo + v.hi); }
