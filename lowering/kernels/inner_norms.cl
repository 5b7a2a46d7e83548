// A norm that is fused into a kernel's reads needs a factor for its row, which the whole work group
// finds first. Norms that don't depend on each other wait for memory together.
#define ADD_SQUARES(index, read, place, size)                                       \
  norm_factors[index] = 0;                                                          \
  _Pragma("unroll 4") for (int c = 4 * get_local_id(0); c < size; c += 4 * THREADS) { \
    const float4 x = read(place, c);                                                \
    norm_factors[index] += total4(x * x);                                           \
  }
#define FINISH_NORM(index, size, epsilon) \
  norm_factors[index] = rsqrt(team_sum(parts, norm_factors[index], THREADS) / size + epsilon);
