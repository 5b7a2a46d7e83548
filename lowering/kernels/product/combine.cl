// Adds up what PARTS work groups have summed for each vector, and finishes it.
KERNEL_BODY {
  const uint vectors = (OUTPUTS + 3) / 4, i = get_global_id(0);
  if (i >= ROWS * vectors) return;
  SUM_TYPE sum = 0;
  UNROLL for (uint part = 0; part < PARTS; part++)
    sum += ((global const SUM_TYPE *)PARTIAL)[part * ROWS * vectors + i];
  store(place_of(i / vectors, DST_H, DST_W), i % vectors * 4, sum);
}
