// A sub-group adds 8x16 halves times 16xLANES. Here all threads of the work group must call.
// A lane has one column of `b` and of the sums. Each element of `a` is the lane's share of one row:
// two neighbouring terms where there are 8 lanes, and one where there are 16.
// The product's own `same_in_warp`, which does nothing, serves here.
#pragma symbols Terms Share dpas
#if DPAS_VERSION == 8
typedef int8 Terms;
typedef int Share;
#else
typedef short8 Terms;
typedef short Share;
#endif

INLINE float8 dpas(CONTEXT_PARAMETERS, Terms a, int8 b, float8 sums) {
  local uint4 *rows = exchange + get_local_id(0) / LANES * 16;
  Share shares[8];
  vstore8(a, 0, shares);
  UNROLL for (uint i = 0; i < 8; i++) ((local Share *)(rows + 2 * i))[get_local_id(0) % LANES] = shares[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  const uint8 column = as_uint8(b);
  float products[8];
  _Pragma("unroll 1") for (uint i = 0; i < 8; i++)
    products[i] = dot(unpack_half4(rows[2 * i].lo), unpack_half4(column.s01)) +
                  dot(unpack_half4(rows[2 * i].hi), unpack_half4(column.s23)) +
                  dot(unpack_half4(rows[2 * i + 1].lo), unpack_half4(column.s45)) +
                  dot(unpack_half4(rows[2 * i + 1].hi), unpack_half4(column.s67));
  barrier(CLK_LOCAL_MEM_FENCE);
  return sums + vload8(0, products);
}
