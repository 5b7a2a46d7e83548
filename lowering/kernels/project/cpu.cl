// A work item copies TILE_ROWS rows of the input, and takes their dot products with ITEM_OUTPUTS
// rows of weights, TILE at a time. Each byte of a vector holds FIELDS weights, which come out a
// field at a time. So the copy has the inputs of every byte's lowest field first, then the next's.
#pragma symbols weights_of
#define FIELDS (CHUNK / LANES)
#define FOR_MY_SUMS                                                             \
  UNROLL for (int o = 0; o < TILE; o++) UNROLL for (int m = 0; m < MATRICES; m++) \
    UNROLL for (int r = 0; r < TILE_ROWS; r++)
#define ROW(o) (OUTPUTS % TILE ? min(output + (o), OUTPUTS - 1u) : output + (o))
// Where a row has one scale, it waits for the whole sum.
#define SCALES_LATE (BLOCK % DEPTH == 0)
// For one row it takes fewer products to scale a chunk's sum than its weights.
#define SCALES_CHUNKS (TILE_ROWS == 1 && !SCALES_LATE)
#define STEP_BYTES (TILE * CHUNK * BITS / 8)
// Rows are too short for the CPU to notice that they are a stream.
#define AHEAD_BYTES (CHUNKS * STEP_BYTES + 2048)

// Still to be scaled.
INLINE VECTOR(float) weights_of(CONTEXT_PARAMETERS, int m, uint row, uint chunk, int field) {
  const size_t index = (size_t)row * CHUNKS + chunk;
  const VECTOR(int) bits = VECTOR(convert_int)(((global const VECTOR(ELEMENT) *)VALUES(m))[index]);
#if BITS < 8
  // Under the exponent that gives its lowest bit the value 1, a field is an exact float. That takes
  // fewer instructions than two shifts and a conversion.
  const int low = BITS * field;
  const int mask = ((1 << BITS) - 1) << low, sign = 1 << (BITS - 1) << low;
  const int zero = as_int(0x1p23f / (1 << low)) | sign;
  const VECTOR(float) values = VECTOR(as_float)((bits & mask) ^ zero) - as_float(zero);
#else
  const VECTOR(float) values = value_of(bits);
#endif
  return values - zero_point_of(CONTEXT, m, BLOCK_OF(row, chunk * CHUNK));
}

// In local memory: held.
KERNEL_BODY {
  const uint first_row = get_group_id(0) % ROW_ITEMS * TILE_ROWS;
  const uint first = get_group_id(0) / ROW_ITEMS * ITEM_OUTPUTS;
  float4 squares = 0;
  for (int r = 0; r < TILE_ROWS; r++)
    for (uint chunk = 0; chunk < CHUNKS; chunk++)
      UNROLL for (uint c = 0; c < CHUNK; c += 4) {
        float4 x = input(place_of(min(first_row + r, ROWS - 1u), DST_H, DST_W), chunk * CHUNK + c);
#if NORMALIZES
        if (r == 0) squares += x * x;  // a norm comes only with one row, which the others repeat
        x *= gain(at(0, 0, 0), chunk * CHUNK + c);
#endif
        UNROLL for (uint i = c; i < c + 4; i++)
          LANE(&held[chunk][r][i % FIELDS], i / FIELDS) = OWN_LANE(x, i - c);
      }
  const float factor = NORMALIZES ? rsqrt(total4(squares) / DEPTH + EPSILON) : 1;

  for (uint output = first; output < min(first + ITEM_OUTPUTS, (uint)OUTPUTS); output += TILE) {
    // Scales become floats many at a time here. One by one, they take as long as the products.
    float scales[MATRICES][SCALES_LATE ? 1 : TILE * CHUNKS];
    const size_t first_chunk = (size_t)output * CHUNKS;
    if (!SCALES_LATE)
      UNROLL for (int m = 0; m < MATRICES; m++)
        for (size_t i = 0; i < (ROW(TILE - 1) + 1 - output) * CHUNKS; i++)
          scales[m][i] = scale_of(CONTEXT, m, (first_chunk + i) / (BLOCK / CHUNK));
    VECTOR(float) sums[TILE][MATRICES][TILE_ROWS];
    FOR_MY_SUMS sums[o][m][r] = 0;
    ROLLED for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
      // The next tiles are read in order, as many bytes of them as this step takes of its own.
      const size_t ahead = (first_chunk / TILE + chunk) * STEP_BYTES + AHEAD_BYTES;
      UNROLL for (int m = 0; m < MATRICES; m++)
        UNROLL for (uint line = 0; line < STEP_BYTES; line += 64)
          FETCH((global const uchar *)VALUES(m) + ahead + line);
      FOR_MY_SUMS {
        const float scale = SCALES_LATE ? 1 : scales[m][(ROW(o) - output) * CHUNKS + chunk];
        VECTOR(float) sum = SCALES_CHUNKS ? -0.0f : sums[o][m][r];  // adding to -0 costs nothing
        UNROLL for (int field = 0; field < FIELDS; field++)
          sum += weights_of(CONTEXT, m, ROW(o), chunk, field) * (SCALES_CHUNKS ? 1 : scale) *
                 held[chunk][r][field];
        sums[o][m][r] = SCALES_CHUNKS ? sums[o][m][r] + scale * sum : sum;
      }
    }
    float4 totals[TILE_ROWS][MATRICES];
    FOR_MY_SUMS {
      const float scale = SCALES_LATE ? scale_of(CONTEXT, m, BLOCK_OF(ROW(o), 0)) : 1;
      OWN_LANE(totals[r][m], o) = VECTOR(total)(sums[o][m][r]) * (scale * factor);
    }
    for (uint r = 0; r < min((uint)TILE_ROWS, ROWS - first_row); r++)
      store(place_of(first_row + r, DST_H, DST_W), output,
            PAIRED(float8, totals[r][0], totals[r][1]));
  }
}
