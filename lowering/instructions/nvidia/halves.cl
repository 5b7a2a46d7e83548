// With NVIDIA's own vloada_half4 and vstorea_half4, memory-bound kernels take 1.6 times as long.
#pragma symbols half_to_float unpack_half4 pack_half4
#define load_half4(from) unpack_half4(*(global const uint2 *)(from))
#define store_half4(v, to) (*(global uint2 *)(to) = pack_half4(v))

INLINE float half_to_float(ushort bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
INLINE float4 unpack_half4(uint2 bits) {
  float x, y, z, w;
  asm("{ .reg .b16 a, b, c, d; mov.b32 {a, b}, %4; mov.b32 {c, d}, %5;"
      "cvt.f32.f16 %0, a; cvt.f32.f16 %1, b; cvt.f32.f16 %2, c; cvt.f32.f16 %3, d; }"
      : "=f"(x), "=f"(y), "=f"(z), "=f"(w) : "r"(bits.x), "r"(bits.y));
  return (float4)(x, y, z, w);
}
INLINE uint2 pack_half4(float4 v) {
  uint low, high;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(low) : "f"(v.y), "f"(v.x));
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(high) : "f"(v.w), "f"(v.z));
  return (uint2)(low, high);
}
