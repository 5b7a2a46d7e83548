// A thread writes one vector of the new keys, and one of the new values.
#define WRITE(T)                                                             \
  {                                                                          \
    const uint id = get_global_id(0), slices = (T##_C + T##_LANES - 1) / T##_LANES; \
    if (id < T##_B * T##_H * T##_W * slices)                                 \
      WRITE_##T(place_of(id / slices, T##_H, T##_W), id % slices * T##_LANES); \
  }

KERNEL_BODY {
  WRITE(KEY)
  WRITE(VALUE)
}
