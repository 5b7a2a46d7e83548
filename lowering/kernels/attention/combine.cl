// Joins what SPLITS work groups found for one query and head: sums of values, under their own
// highest score and total weight.
#define BATCHED (SPLITS < 16 ? SPLITS : 16)  // reads that are in flight together

KERNEL_BODY {
  const uint row = get_global_id(0) / DST_C, d = get_global_id(0) % DST_C;
  if (row >= DST_B * DST_H * DST_W) return;
  float highest = -INFINITY, mixed = 0, sum = 0;
  for (int done = 0; done < SPLITS; done += BATCHED) {
    float4 parts[BATCHED];
    float now = highest;
    UNROLL for (int i = 0; i < BATCHED; i++) {
      global const float *part = PARTIAL + (row * SPLITS + done + i) * (DST_C + 2);
      parts[i] = done + i < SPLITS ? (float4)(part[DST_C], part[DST_C + 1], part[d], 0)
                                   : (float4)(-INFINITY, 0, 0, 0);
      now = fmax(now, parts[i].x);
    }
    const float shift = now == -INFINITY ? 0 : now, fading = exp(highest - shift);
    highest = now;
    mixed *= fading;
    sum *= fading;
    UNROLL for (int i = 0; i < BATCHED; i++) {
      const float weight = exp(parts[i].x - shift);
      sum += weight * parts[i].y;
      mixed += weight * parts[i].z;
    }
  }
  const Place p = place_of(row, DST_H, DST_W);
  store(p, d, WITH_SKIPPED_KEYS((float4)(mixed / sum), p.b, p.y, p.x, (int)d, highest, sum, 0, 0).x);
}
