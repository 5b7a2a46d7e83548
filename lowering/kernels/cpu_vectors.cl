// A CPU's vectors of LANES elements.
#pragma symbols transpose Loose
#define ROLLED _Pragma("unroll 1")
#define PASTE(a, b) a##b
#define WIDE(name, n) PASTE(name, n)
#define VECTOR(type) WIDE(type, LANES)
#define OWN_LANE(vector, i) ((float *)&(vector))[i]  // not every compiler takes `vector[i]`
#define LANE(vectors, i) ((local float *)(vectors))[i]
typedef struct __attribute__((packed, aligned(4))) { VECTOR(float) v; } Loose;

// Each round moves one bit of an element's index from its lane to its vector, and another back.
INLINE void transpose(VECTOR(float) square[LANES]) {
  UNROLL for (int bit = 1; bit < LANES; bit *= 2) {
    VECTOR(float) old[LANES];
    UNROLL for (int i = 0; i < LANES; i++) old[i] = square[i];
    UNROLL for (int i = 0; i < LANES; i += 2) {
      square[i / 2] = (VECTOR(float))(old[i].even, old[i + 1].even);
      square[(i + LANES) / 2] = (VECTOR(float))(old[i].odd, old[i + 1].odd);
    }
  }
}
