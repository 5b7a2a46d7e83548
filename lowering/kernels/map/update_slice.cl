// A thread writes one vector of the update. The rest of the result is in place already.
KERNEL_BODY {
  const uint id = get_global_id(0), slices = (SRC_C + LANES - 1) / LANES;
  if (id >= SRC_B * SRC_H * SRC_W * slices) return;
  write_update(place_of(id / slices, SRC_H, SRC_W), id % slices * LANES);
}
