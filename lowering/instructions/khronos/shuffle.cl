#pragma symbols shuffle_xor
// The largest power of two in the sub-group's size, which is all of it on any known device.
#define SHUFFLED_LANES (get_max_sub_group_size() & -get_max_sub_group_size())

INLINE float shuffle_xor(CONTEXT_PARAMETERS, float mine, uint distance) {
#ifdef cl_intel_subgroups
  return intel_sub_group_shuffle_xor(mine, distance);
#else
  return sub_group_shuffle_xor(mine, distance);
#endif
}
