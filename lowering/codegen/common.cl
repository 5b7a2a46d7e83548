#pragma symbols at place_of row_of inside mirror to_real from_real Loose8 Loose16 Place real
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

// Convolutions multiply and add in `real`.
#if HALF_ARITHMETIC
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half real __attribute__((ext_vector_type(4)));
INLINE real to_real(float4 v) { return (real)((half)v.x, (half)v.y, (half)v.z, (half)v.w); }
INLINE float4 from_real(real v) { return (float4)((float)v.x, (float)v.y, (float)v.z, (float)v.w); }
#else
typedef float4 real;
INLINE real to_real(float4 v) { return v; }
INLINE float4 from_real(real v) { return v; }
#endif

// Adds four input channels times a 4x4 block of weights: four vectors, `step` apart from `first`.
#define MULTIPLY_ADD(sum, v, weights, first, step)       \
  do {                                                   \
    sum += (v).x * to_real(weights(first));              \
    sum += (v).y * to_real(weights(first + (step)));     \
    sum += (v).z * to_real(weights(first + 2 * (step))); \
    sum += (v).w * to_real(weights(first + 3 * (step))); \
  } while (0)
