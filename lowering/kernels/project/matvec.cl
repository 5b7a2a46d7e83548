// One row of the input against the weights, at the speed of memory. SPLITS threads share each of
// TILE outputs. A thread's first STEPS chunks are on their way while the group awaits the input.
#define TEAMS (THREADS / SPLITS)
#define OUTPUT_GROUPS ((OUTPUTS + TEAMS * TILE - 1) / (TEAMS * TILE))
#define VECTORS (CHUNK / 4)
#define FOR_MY_SUMS UNROLL for (int o = 0; o < TILE; o++) UNROLL for (int m = 0; m < MATRICES; m++)
// Neighbouring threads take neighbouring chunks, and so find their inputs in neighbouring banks.
#define HELD(chunk, i) held[(i) * (CHUNKS | 1) + (chunk)]

#if NORMALIZES
#define GAINED(x, c) ((x) * gain(at(0, 0, 0), c))
#else
#define GAINED(x, c) (x)
#endif

#define FETCH(s, chunk) \
  FOR_MY_SUMS chunks[s][o][m] = load_chunk(CONTEXT, m, min(output + o, OUTPUTS - 1u), min(chunk, CHUNKS - 1u))

// In local memory: parts, sink, held.
KERNEL_BODY {
  DECLARE_NORMS;
  const uint thread = get_local_id(0), split = thread % SPLITS;
  const uint output = (get_group_id(0) % OUTPUT_GROUPS * TEAMS + thread / SPLITS) * TILE;
  const Place p = place_of(get_group_id(0) / OUTPUT_GROUPS, DST_H, DST_W);
  Chunk chunks[STEPS][TILE][MATRICES];
  UNROLL for (uint s = 0; s < STEPS; s++) FETCH(s, s * SPLITS + split);
  AWAIT_INPUTS;
#ifdef PREFETCHES
  const uint c = min(output + split, OUTPUTS - 1u);
  if (split < TILE) { PREFETCHES }
#endif

  FIND_NORMS;
  float4 squares = 0;
  if (STAGED || NORMALIZES)
    _Pragma("unroll 4") for (uint v = thread; v < DEPTH / 4; v += THREADS) {
      const float4 x = input(p, 4 * v);
      squares += x * x;
#if STAGED
      HELD(v / VECTORS, v % VECTORS) = GAINED(x, 4 * v);
#endif
    }
  barrier(CLK_LOCAL_MEM_FENCE);
  const float factor =
      NORMALIZES ? rsqrt(team_sum(parts, total4(squares), THREADS) / DEPTH + EPSILON) : 1;

  float sums[TILE][MATRICES] = {{0}};
  _Pragma("unroll 1") for (uint done = 0; done < CHUNKS; done += STEPS * SPLITS) {
    UNROLL for (int s = 0; s < STEPS; s++) {
      const uint chunk = done + s * SPLITS + split;
      if (CHUNKS % (STEPS * SPLITS) && chunk >= CHUNKS) break;
      Chunk now[TILE][MATRICES];
      float2 dots[TILE][MATRICES] = {{0}};
      FOR_MY_SUMS now[o][m] = chunks[s][o][m];
      // Even at the row's end, since a compiler puts loads under a condition after the products.
      if (STEPS * SPLITS < CHUNKS) FETCH(s, chunk + STEPS * SPLITS);
      UNROLL for (int i = 0; i < VECTORS; i++) {
#if STAGED
        const float4 x = HELD(chunk, i);
#else
        const float4 x = GAINED(input(p, chunk * CHUNK + 4 * i), chunk * CHUNK + 4 * i);
#endif
        FOR_MY_SUMS {
          const float4 w = unpacked4(&now[o][m], i);
          dots[o][m] += w.lo * x.lo;
          dots[o][m] += w.hi * x.hi;
        }
      }
      FOR_MY_SUMS sums[o][m] += (dots[o][m].x + dots[o][m].y) * scale_from(now[o][m].scale_bits);
    }
  }

  // Each output goes to a thread of its own, so that their stores run side by side.
  float mine[MATRICES] = {0};
  FOR_MY_SUMS {
    const float sum = team_sum(parts, sums[o][m], SPLITS);
    if (split == o) mine[m] = sum * factor;
  }
#ifdef PREFETCHES
  AWAIT_PREFETCHES;
#endif
  if (split < TILE && output + split < OUTPUTS)
    store(p, output + split, PAIRED(float2, mine[0], mine[MATRICES - 1]));
}
