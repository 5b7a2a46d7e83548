// A wave of 32 adds 16x16 halves times 16x16. Here all threads of the work group must call.
// Lane 16h + l has terms of row l of `a` and of column l of `b`, and eight sums of column l.
#pragma symbols dot_of_halves wmma
#define OF_LANE(lane) (exchange + 2 * (get_local_id(0) / 32 * 32 + (lane)))

INLINE float dot_of_halves(uint4 a, uint4 b) {
  return dot(unpack_half4(a.lo), unpack_half4(b.lo)) + dot(unpack_half4(a.hi), unpack_half4(b.hi));
}

#if WMMA_VERSION == 11
// A lane has all 16 terms, so the halves of a wave repeat each other. Its sum i is of row 2i + h.
INLINE float8 wmma(CONTEXT_PARAMETERS, uint8 a, uint8 b, float8 sums) {
  const uint lane = get_local_id(0) % 32;
  OF_LANE(lane)[0] = a.lo;
  OF_LANE(lane)[1] = a.hi;
  barrier(CLK_LOCAL_MEM_FENCE);
  float products[8];
  _Pragma("unroll 1") for (uint i = 0; i < 8; i++) {
    local const uint4 *row = OF_LANE(2 * i + lane / 16);
    products[i] = dot_of_halves(row[0], b.lo) + dot_of_halves(row[1], b.hi);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums + vload8(0, products);
}
#else
// Each half of the wave has eight of the terms. A lane's sum i is of row 8h + i.
INLINE float8 wmma(CONTEXT_PARAMETERS, uint4 a, uint4 b, float8 sums) {
  const uint lane = get_local_id(0) % 32, column = lane % 16;
  OF_LANE(lane)[0] = a;
  OF_LANE(lane)[1] = b;
  barrier(CLK_LOCAL_MEM_FENCE);
  float products[8];
  _Pragma("unroll 1") for (uint i = 0; i < 8; i++) {
    const uint row = lane / 16 * 8 + i;
    products[i] = dot_of_halves(OF_LANE(row)[0], OF_LANE(column)[1]) +
                  dot_of_halves(OF_LANE(16 + row)[0], OF_LANE(16 + column)[1]);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums + vload8(0, products);
}
#endif
