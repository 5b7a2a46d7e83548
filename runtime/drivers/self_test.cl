// What generated kernels rely on, in small. Each kernel maps 32 rows of 64 floats to as many.
#define INLINE static inline __attribute__((always_inline))
#define KERNEL(threads) kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define PARAMETERS global const float *restrict x, global float *restrict y

typedef struct { int b, y, x; } Place;
INLINE Place at(int b, int y, int x) { return (Place){b, y, x}; }
INLINE int offset_of(Place p, int width) { return ((p.b * 4 + p.y) * width + p.x) * 64; }

// Groups of one thread with loops inside, as on a CPU. Mesa 25.0's llvmpipe gets this wrong.
KERNEL(1) loops(PARAMETERS) {
  const uint first = get_global_id(0) * 4;
  for (uint row = first; row < min(first + 4, 32u); row++) {
    const Place p = at(row / 8 / 4, row / 8 % 4, row % 8);
    for (int c = 0; c < 64; c += 4)
      *(global float4 *)(y + (offset_of(p, 8) + c)) =
          *(global const float4 *)(x + (offset_of(at(0, p.y, 0), 1) + c));
  }
}

KERNEL(32) local_memory(PARAMETERS) {
  local float4 tile[32];
  const uint id = get_local_id(0);
  float4 sum = 0;
  for (uint step = 0; step < 16; step++) {
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[id] = vload4(id * 16 + step, x);
    barrier(CLK_LOCAL_MEM_FENCE);
    sum += tile[31 - id];
    vstore4(sum, id * 16 + step, y);
  }
}

KERNEL(32) functions(PARAMETERS) {
  const float4 v = vload4(get_global_id(0), x);
  const float4 root = sqrt(v);
  vstore4(exp(v) + tanh(v) + (root != root ? (float4)(7) : root), get_global_id(0), y);
}

KERNEL(32) conversions(PARAMETERS) {
  const float4 v = vload4(get_global_id(0), x);
  float bits[2];
  vstore_half4(v, 0, (half *)bits);
  const int4 bytes = convert_int4(convert_char4_sat(rint(v * 128)));
  vstore4(vload_half4(0, (const half *)bits) + convert_float4(bytes / 3), get_global_id(0), y);
}
