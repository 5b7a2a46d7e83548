#pragma symbols $name
// A thread sums $rows pixels of one channel vector, over one in $splits of the input vectors.
INLINE void $name(CONTEXT_PARAMETERS) {
  const uint row_groups = ($pixels + $rows - 1) / $rows;
  FOR_MY_ITEMS(item, row_groups * $splits * $slices) {
    const uint slice = item % $slices, split = item / $slices % $splits;
    const uint first = item / ($slices * $splits);
    const int c = ${name}_channel(slice);
    if (c >= $DST_C) continue;
    Place origins[$rows];
    ${sum}4 sums[$rows];
    int4 offsets[$rows];
    UNROLL for (int r = 0; r < $rows; r++) {
      origins[r] = ${name}_origin(CONTEXT, first + r * row_groups);
      sums[r] = 0;
      offsets[r] = 0;
    }
    // The weights are padded with zeros to whole batches. A batch's reads all start before its
    // sums do, which compilers don't arrange by themselves.
    const int panel = $first_channel / ($bytes ? 4 : 1) * $padded_steps + split * $slices + slice;
    _Pragma("unroll 1") for (int done = 0; done < $padded_steps; done += $batch_steps * $splits) {
      ${sum}4 w[$batch_steps][4];
      $vector v[$batch_steps][$rows];
      UNROLL for (int i = 0; i < $batch_steps; i++) {
        const uint step = done + i * $splits + split;
        UNROLL for (int k = 0; k < ($bytes ? 1 : 4); k++)
          w[i][k] = $weights(panel + (k * $padded_steps + done + i * $splits) * $slices);
        UNROLL for (int r = 0; r < $rows; r++)
          v[i][r] = ${name}_read(CONTEXT, origins[r], step, $steps == $padded_steps || step < $steps);
      }
      UNROLL for (int i = 0; i < $batch_steps; i++)
        UNROLL for (int r = 0; r < $rows; r++) {
#if $bytes
          sums[r] = add_dots(sums[r], v[i][r], w[i][0]);
          if ($weights_zero) offsets[r] = add_dots(offsets[r], v[i][r], (int4)($weights_zero));
#else
          sums[r] += v[i][r].x * w[i][0];
          sums[r] += v[i][r].y * w[i][1];
          sums[r] += v[i][r].z * w[i][2];
          sums[r] += v[i][r].w * w[i][3];
#endif
        }
    }
    UNROLL for (int r = 0; r < $rows; r++) {
      const uint pixel = first + r * row_groups;
      if ($pixels % $rows && pixel >= $pixels) break;
      ${name}_put(CONTEXT, pixel, split, slice, sums[r] - (${sum})offsets[r].x);
    }
  }
}
