// Values pass between the lanes of a sub-group. Here all threads of the work group must call.
#pragma symbols shuffle_xor subgroup_min
#define SHUFFLED_LANES SUBGROUP_SIZE

INLINE float shuffle_xor(CONTEXT_PARAMETERS, float mine, uint distance) {
  exchange[get_local_id(0)].x = as_uint(mine);
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint other = exchange[get_local_id(0) ^ distance].x;
  barrier(CLK_LOCAL_MEM_FENCE);
  return as_float(other);
}

INLINE int subgroup_min(CONTEXT_PARAMETERS, int mine) {
  for (uint distance = 1; distance < SUBGROUP_SIZE; distance *= 2)
    mine = min(mine, as_int(shuffle_xor(CONTEXT, as_float(mine), distance)));
  return mine;
}
