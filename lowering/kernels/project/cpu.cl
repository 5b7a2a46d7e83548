// A work item copies TILE_ROWS rows of the input, and takes their dot products with ITEM_OUTPUTS
// rows of weights, TILE at a time.
#define FOR_MY_SUMS UNROLL for (int o = 0; o < TILE; o++) UNROLL for (int m = 0; m < MATRICES; m++)
#define TILE_CHUNKS (SCALES_LATE ? 1 : TILE * CHUNKS)

// Rows are too short for the CPU to notice that they are a stream.
#define AHEAD_BYTES (TILE * DEPTH * BITS / 8 + 2048)

// In local memory: held.
KERNEL_BODY {
  const uint first_row = get_group_id(0) % ROW_ITEMS * TILE_ROWS;
  const uint first = get_group_id(0) / ROW_ITEMS * ITEM_OUTPUTS;
  float4 squares = 0;
  for (int r = 0; r < TILE_ROWS; r++) {
    const Place p = place_of(min(first_row + r, ROWS - 1u), DST_H, DST_W);
    for (uint chunk = 0; chunk < CHUNKS; chunk++)
      UNROLL for (uint c = 0; c < CHUNK; c += 4) {
        float4 x = input(p, chunk * CHUNK + c);
#if NORMALIZES
        if (r == 0) squares += x * x;  // a norm comes only with one row, which the others repeat
        x *= gain(at(0, 0, 0), chunk * CHUNK + c);
#endif
        const float values[4] = {x.x, x.y, x.z, x.w};
        UNROLL for (uint i = 0; i < 4; i++)
          ((local float *)&held[chunk][(c + i) % FIELDS][r])[(c + i) / FIELDS] = values[i];
      }
  }
  const float factor = NORMALIZES ? rsqrt(total4(squares) / DEPTH + EPSILON) : 1;

  for (uint output = first; output < min(first + ITEM_OUTPUTS, (uint)OUTPUTS); output += TILE) {
#define ROW(o) (OUTPUTS % TILE ? min(output + (o), OUTPUTS - 1u) : output + (o))
    // Scales become floats many at a time here. One by one, they take as long as the products.
    float scales[MATRICES][TILE_CHUNKS];
    const size_t first_chunk = (size_t)output * CHUNKS;
    const size_t chunks = (ROW(TILE - 1) + 1 - output) * CHUNKS;
    if (!SCALES_LATE)
      UNROLL for (int m = 0; m < MATRICES; m++)
        for (size_t i = 0; i < chunks; i++)
          scales[m][i] = scale_of(CONTEXT, m, (first_chunk + i) / (BLOCK / CHUNK));
    VECTOR(float) sums[TILE][MATRICES][TILE_ROWS];
    FOR_MY_SUMS UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[o][m][r] = 0;
    _Pragma("unroll 1") for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
      // The next tiles are read in order, as many bytes of them as this step takes of its own.
      const size_t step_bytes = TILE * CHUNK * BITS / 8;
      const size_t ahead = ((size_t)output / TILE * CHUNKS + chunk) * step_bytes + AHEAD_BYTES;
      UNROLL for (int m = 0; m < MATRICES; m++)
        UNROLL for (uint line = 0; line < (ROW_ITEMS == 1) * step_bytes; line += 64)
          FETCH((global const uchar *)VALUES(m) + ahead + line);
      FOR_MY_SUMS {
        const float scale = SCALES_LATE ? 1 : scales[m][(ROW(o) - output) * CHUNKS + chunk];
#if TILE_ROWS == 1 && !SCALES_LATE
        // For one row it takes fewer products to scale a chunk's sum than its weights.
        VECTOR(float) sum = weights_of(CONTEXT, m, ROW(o), chunk, 0) * held[chunk][0][0];
        UNROLL for (int field = 1; field < FIELDS; field++)
          sum += weights_of(CONTEXT, m, ROW(o), chunk, field) * held[chunk][field][0];
        sums[o][m][0] += scale * sum;
#else
        UNROLL for (int field = 0; field < FIELDS; field++) {
          const VECTOR(float) w = weights_of(CONTEXT, m, ROW(o), chunk, field) * scale;
          UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[o][m][r] += w * held[chunk][field][r];
        }
#endif
      }
    }
    float totals[TILE_ROWS][MATRICES][TILE];
    FOR_MY_SUMS {
      const float scale = SCALES_LATE ? scale_of(CONTEXT, m, BLOCK_OF(ROW(o), 0)) : 1;
      UNROLL for (int r = 0; r < TILE_ROWS; r++)
        totals[r][m][o] = total(sums[o][m][r]) * (scale * factor);
    }
#define FOUR(m) (float4)(totals[r][m][0], totals[r][m][1], totals[r][m][2], totals[r][m][3])
    for (uint r = 0; r < min((uint)TILE_ROWS, ROWS - first_row); r++)
      store(place_of(first_row + r, DST_H, DST_W), output,
            PAIRED(float8, FOUR(0), FOUR(MATRICES - 1)));
  }
}
