// Brings runtime weights into the layout that their kernel described.
KERNEL_BODY {
  const uint i = get_global_id(0);
  if (i >= COUNT) return;
  const int source = sources[i] - 1;
  const float value =
      source < 0 ? 0.0f : input(place_of(source / SRC_C, SRC_H, SRC_W), source % SRC_C);
#if TO_HALF
  vstore_half(value, i, REPACKED);
#else
  REPACKED[i] = value;
#endif
}
