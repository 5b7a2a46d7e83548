// Combines a value over each run of `width` neighbouring threads, and gives all of them the result.
// `width` is a power of two, `parts` has room for THREADS floats, and the whole group must call.
#pragma symbols across_lanes across_team total4 total8 total16
#if SUBGROUPS && defined(cl_khr_subgroups)
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#endif
#define COMBINED(a, b) (wants_max ? fmax(a, b) : (a) + (b))

#if SHUFFLES
INLINE float across_lanes(CONTEXT_PARAMETERS, float mine, uint width, bool wants_max) {
  UNROLL for (uint distance = SUBGROUP_SIZE / 2; distance > 0; distance /= 2)
    if (distance < width) {
      const float other = shuffle_xor(CONTEXT, mine, distance);
      mine = COMBINED(mine, other);
    }
  return mine;
}
#endif

INLINE float across_team(CONTEXT_PARAMETERS, local float *parts, float mine, uint width, bool wants_max) {
  const uint thread = get_local_id(0);
#if SHUFFLES
  mine = across_lanes(CONTEXT, mine, width, wants_max);
  if (width <= SUBGROUP_SIZE) return mine;
  const uint subgroups = max(width / SUBGROUP_SIZE, 1u);
  if (thread % SUBGROUP_SIZE == 0) parts[thread / SUBGROUP_SIZE] = mine;
  barrier(CLK_LOCAL_MEM_FENCE);
  mine = parts[thread / width * subgroups + thread % subgroups];
  barrier(CLK_LOCAL_MEM_FENCE);
  return across_lanes(CONTEXT, mine, subgroups, wants_max);
#else
#if SUBGROUPS
  // Which threads form a sub-group is the driver's choice, so only a whole group can use them.
  if (width == THREADS && THREADS > 1) {
    mine = wants_max ? sub_group_reduce_max(mine) : sub_group_reduce_add(mine);
    if (get_sub_group_local_id() == 0) parts[get_sub_group_id()] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);
    mine = parts[0];
    for (uint i = 1; i < get_num_sub_groups(); i++) mine = COMBINED(mine, parts[i]);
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
