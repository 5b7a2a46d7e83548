// Halves in memory and in the bits of integers, on a device that need not compute in them.
#pragma symbols half_to_float unpack_half4 pack_half4
INLINE float half_to_float(ushort bits) { return vload_half(0, (const half *)&bits); }
INLINE float4 unpack_half4(uint2 bits) { return vloada_half4(0, (const half *)&bits); }
// A built-in reads the bits back. With a plain read, PoCL gives wrong words after a barrier.
INLINE uint2 pack_half4(float4 v) {
  ushort bits[4];
  vstore_half4(v, 0, (half *)bits);
  return as_uint2(vload4(0, bits));
}

// NVIDIA's own vloada_half4 and vstorea_half4 go to memory one half at a time.
#define load_half4(from) unpack_half4(*(global const uint2 *)(from))
#define store_half4(v, to) (*(global uint2 *)(to) = pack_half4(v))
