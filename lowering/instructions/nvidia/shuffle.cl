#pragma symbols shuffle_xor subgroup_min
#define SHUFFLED_LANES SUBGROUP_SIZE
INLINE float shuffle_xor(CONTEXT_PARAMETERS, float mine, uint distance) {
  float other;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=f"(other) : "f"(mine), "r"(distance));
  return other;
}

INLINE int subgroup_min(CONTEXT_PARAMETERS, int mine) {
  asm volatile("redux.sync.min.s32 %0, %0, -1;" : "+r"(mine));
  return mine;
}
