// The PTX of the warp-group kernels in plain OpenCL C, so that any device can check their indices.
#undef LARGE_LOCAL
#define LARGE_LOCAL(name, bytes) local uint4 name[(bytes) / 16] __attribute__((aligned(1024)))
#define COMMIT_COPIES
#define AWAIT_COPIES(pending)
#define SHOW_TO_PRODUCTS
#define START_PRODUCTS(sums)
#define COMMIT_PRODUCTS
#define AWAIT_PRODUCTS(sums)
#define copy_async_through_cache copy_async
typedef local uint4 *Operand;
#define OPERAND(pointer) (pointer)
#define uniform(value) (value)

INLINE void copy_async(local void *to, global const void *from, bool exists) {
  *(local uint4 *)to = exists ? *(global const uint4 *)from : (uint4)(0);
}

INLINE uint2 pack_half4(float4 v) {
  ushort4 bits;
  vstorea_half4(v, 0, (half *)&bits);
  return as_uint2(bits);
}

// The hardware finds a piece by flipping bits 4 to 6 of its address with bits 7 to 9.
static float operand_value(local const uint4 *operand, uint row, uint k) {
  const uint values = FLOATS ? 4 : 8, piece = (uint)(size_t)operand / 16 % 8;
  local const uint4 *from = operand - piece + 8 * row + ((piece + k / values) ^ row % 8);
  if (FLOATS) return as_float(((local const uint *)from)[k % 4] & 0xffffe000);
  return vload_half(k % 8, (local const half *)from);
}

INLINE void multiply(float *sums, local const uint4 *left, local const uint4 *right, bool adds) {
  const uint warp = get_local_id(0) % 128 / 32, lane = get_local_id(0) % 32;
  _Pragma("unroll 1") for (uint i = 0; i < TILE_ROWS / 2; i++) {
    const uint m = 16 * warp + lane / 4 + i / 2 % 2 * 8, n = i / 4 * 8 + lane % 4 * 2 + i % 2;
    if (!adds) sums[i] = 0;
    _Pragma("unroll 1") for (uint k = 0; k < (FLOATS ? 8 : 16); k++)
      sums[i] += operand_value(left, m, k) * operand_value(right, n, k);
  }
}
