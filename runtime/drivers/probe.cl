// Each kernel repeats one kind of work `count` times, and stores what keeps it from being dropped.
#define PROBE(name) kernel void name(global float4 *memory, int count)
#define KEEP(value) if ((value) == 12345.0f) memory[0].x = (value)
#define EIGHT(statement) statement statement statement statement statement statement statement statement

PROBE(nothing) {}

// 16 multiply-adds a round, each of which waits for the one before.
PROBE(chain) {
  float x = get_global_id(0);
  const float step = count * 1e-9f;
  for (int i = 0; i < count; i++) { EIGHT(x = mad(x, step, step); x = mad(x, step, step);) }
  KEEP(x);
}

// 64 multiply-adds a round.
#define ARITHMETIC(vector, scalar)                                 \
  const vector step = (vector)((scalar)(count * 1e-9f));           \
  vector a = (vector)((scalar)get_local_id(0), 1, 2, 3), b = a.yzwx + a;  \
  for (int i = 0; i < count; i++) { EIGHT(a = a * step + b; b = b * step + a;) } \
  KEEP((float)(a.x + a.y + a.z + a.w + b.x + b.y + b.z + b.w))

PROBE(floats) { ARITHMETIC(float4, float); }

#if HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half Halves __attribute__((ext_vector_type(4)));
PROBE(halves) { ARITHMETIC(Halves, half); }
#endif

// One read a round, which waits for the one before. The memory holds zeros.
PROBE(latency) {
  uint at = 0;
  for (int i = 0; i < count; i++) at = (at + 1031 + as_uint(memory[at].x)) % VECTORS;
  KEEP((float)at);
}

// Four reads of 16 bytes a round, far from all that the compute unit has read lately.
PROBE(global_reads) {
  float4 sum = 0;
  uint at = get_global_id(0);
  for (int i = 0; i < count; i++) {
    sum += memory[at % VECTORS] + memory[(at + VECTORS / 4) % VECTORS] +
           memory[(at + VECTORS / 2) % VECTORS] + memory[(at + VECTORS / 4 * 3) % VECTORS];
    at += 256 * 1021;
  }
  KEEP(sum.x + sum.y + sum.z + sum.w);
}

// Eight reads of 16 bytes a round.
PROBE(local_reads) {
  local float4 tile[256];
  for (uint i = get_local_id(0); i < 256; i += get_local_size(0)) tile[i] = memory[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  float4 sum = 0;
  for (int i = 0; i < count; i++) {
    local const float4 *from = tile + (get_local_id(0) + i) % 128;
    sum += from[0] * from[16] + from[32] * from[48] + from[64] * from[80] + from[96] * from[112];
  }
  KEEP(sum.x + sum.y + sum.z + sum.w);
}

#if IMAGES
// The same from an image of 128 x 8 texels, which stays in the cache.
kernel void image_reads(global float4 *memory, int count, read_only image2d_t image) {
  const sampler_t exact = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
#define TEXEL(y) read_imagef(image, exact, (int2)((get_local_id(0) + i) % 128, y))
  float4 sum = 0;
  for (int i = 0; i < count; i++)
    sum += TEXEL(0) * TEXEL(1) + TEXEL(2) * TEXEL(3) + TEXEL(4) * TEXEL(5) + TEXEL(6) * TEXEL(7);
  KEEP(sum.x + sum.y + sum.z + sum.w);
}
#endif
