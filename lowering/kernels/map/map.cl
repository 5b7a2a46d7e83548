// Stores a value that its reader computes: elementwise ops, data movement, pools and resizes.
// A thread takes SPAN pixels, and every SLICE_THREADS-th channel vector of them.
KERNEL_BODY {
  const uint id = get_global_id(0), first = id / SLICE_THREADS * SPAN;
  for (uint row = first; row < min(first + SPAN, (uint)(DST_B * DST_H * DST_W)); row++) {
    const Place p = place_of(row, DST_H, DST_W);
    FOR_MY_CHANNELS(id, DST_C, LANES, STORE_VECTOR);
  }
}
