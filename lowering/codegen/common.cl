#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define KERNEL(threads) kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void

// Wide vectors at any address. PoCL's vload8 and vstore8 go lane by lane.
typedef struct __attribute__((packed, aligned(4))) { float8 v; } Loose8;
typedef struct __attribute__((packed, aligned(4))) { float16 v; } Loose16;

// A pixel of a tensor seen as [batch, height, width, channels].
typedef struct { int b, y, x; } Place;

INLINE Place at(int b, int y, int x) { return (Place){b, y, x}; }
INLINE Place place_of(uint row, uint height, uint width) {
  return at(row / width / height, row / width % height, row % width);
}
INLINE int row_of(Place p, int height, int width) { return (p.b * height + p.y) * width + p.x; }
INLINE bool inside(Place p, uint height, uint width) {
  return ((uint)p.y < height) & ((uint)p.x < width);
}
INLINE int mirror(int i, int size, int repeats_edge) {
  return i < 0 ? -i - repeats_edge : i >= size ? 2 * size - 2 + repeats_edge - i : i;
}

// Runs `body` for each channel vector `c` of a thread. Where one thread takes them all, a ragged
// last vector gets code of its own, which keeps its lane tests out of the loop.
#define FOR_MY_CHANNELS(id, channels, lanes, body)                                     \
  const int end = SLICE_THREADS == 1 ? channels / lanes * lanes : channels;            \
  for (int c = id % SLICE_THREADS * lanes; c < end; c += SLICE_THREADS * lanes) body;  \
  for (int c = end; c < channels; c += lanes) body

// These hand NaN on, where fmax, fmin and clamp would drop it.
#define MAXIMUM(a, b) ((a) > (b) || (a) != (a) ? (a) : (b))
#define MINIMUM(a, b) ((a) < (b) || (a) != (a) ? (a) : (b))
#define AT_LEAST(x, lowest) ((x) < (lowest) ? (lowest) : (x))
#define CLAMP(x, lowest, highest) \
  (AT_LEAST(x, lowest) > (highest) ? (highest) : AT_LEAST(x, lowest))
#define FLOOR_REMAINDER(rest, b, zero) \
  ((rest) != zero && ((rest) < zero) != ((b) < zero) ? (rest) + (b) : (rest))

#if PTX_HALVES
// With NVIDIA's own vloada_half4 and vstorea_half4, memory-bound kernels take 1.6 times as long.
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
#define load_half4(from) unpack_half4(*(global const uint2 *)(from))
#define store_half4(v, to) (*(global uint2 *)(to) = pack_half4(v))
#else
#define load_half4(from) vloada_half4(0, from)
#define store_half4(v, to) vstorea_half4(v, 0, to)
#endif

// Convolutions multiply and add in `real`.
#if HALF_ARITHMETIC
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half real __attribute__((ext_vector_type(4)));
INLINE real to_real(float4 v) { return (real)((half)v.x, (half)v.y, (half)v.z, (half)v.w); }
INLINE float4 from_real(real v) { return (float4)((float)v.x, (float)v.y, (float)v.z, (float)v.w); }
#else
typedef float4 real;
#define to_real(v) (v)
#define from_real(v) (v)
#endif

// Adds four input channels times a 4x4 block of weights: four vectors, `step` apart from `first`.
#define MULTIPLY_ADD(sum, v, weights, first, step)       \
  do {                                                   \
    sum += (v).x * to_real(weights(first));              \
    sum += (v).y * to_real(weights(first + (step)));     \
    sum += (v).z * to_real(weights(first + 2 * (step))); \
    sum += (v).w * to_real(weights(first + 3 * (step))); \
  } while (0)
