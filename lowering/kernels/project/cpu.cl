// A work item copies TILE_ROWS rows of the input, and takes their dot products with ITEM_OUTPUTS
// rows of weights, TILE at a time. Each byte of a vector holds FIELDS values, so the copy is
// ordered to match: first the inputs of every byte's lowest field, then those of the next.
#pragma symbols weights_of
#define FIELDS (CHUNK / LANES)
#define SCALES_LATE (BLOCK % DEPTH == 0)
#define PASTE(a, b) a##b
#define WIDE(name, n) PASTE(name, n)
#define VECTOR(type) WIDE(type, LANES)
#define TO_FLOATS(n, bits) HALF_TO_FLOAT(n, bits)
#define FOR_MY_SUMS UNROLL for (int o = 0; o < TILE; o++) UNROLL for (int m = 0; m < MATRICES; m++)

// Rows are too short for the CPU to notice that they are a stream.
#define AHEAD_BYTES (TILE * DEPTH * BITS / 8 + 2048)

INLINE VECTOR(float) weights_of(CONTEXT_PARAMETERS, int m, uint row, uint chunk, int field) {
  const size_t index = (size_t)row * CHUNKS + chunk;
#if BITS == 32
  return ((global const VECTOR(float) *)VALUES(m))[index];
#elif BITS == 16
  const VECTOR(uint) bits = VECTOR(convert_uint)(((global const VECTOR(ushort) *)VALUES(m))[index]);
  return TO_FLOATS(LANES, bits);
#else
  const VECTOR(int) bytes = VECTOR(convert_int)(((global const VECTOR(char) *)VALUES(m))[index]);
  const VECTOR(int) whole = field == FIELDS - 1 ? bytes >> (8 - BITS)
                                                : bytes << (32 - BITS * (field + 1)) >> (32 - BITS);
  const uint block = BLOCK_OF(row, chunk * CHUNK);
  VECTOR(float) values = VECTOR(convert_float)(whole);
  if (HAS_ZERO_POINTS) values -= zero_point_of(CONTEXT, m, block);
  return SCALES_LATE ? values : values * scale_of(CONTEXT, m, block);
#endif
}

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
    VECTOR(float) sums[TILE][MATRICES][TILE_ROWS];
    FOR_MY_SUMS UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[o][m][r] = 0;
    _Pragma("unroll 1") for (uint chunk = 0; chunk < CHUNKS; chunk++) {
      // The next tiles are read in order, as many bytes of them as this step takes of its own.
      const size_t step_bytes = TILE * CHUNK * BITS / 8;
      const size_t ahead = ((size_t)output / TILE * CHUNKS + chunk) * step_bytes + AHEAD_BYTES;
      UNROLL for (int m = 0; m < MATRICES; m++)
        UNROLL for (uint line = 0; line < (ROW_ITEMS == 1) * step_bytes; line += 64)
          FETCH((global const uchar *)VALUES(m) + ahead + line);
      FOR_MY_SUMS UNROLL for (int field = 0; field < FIELDS; field++) {
        const VECTOR(float) w = weights_of(CONTEXT, m, ROW(o), chunk, field);
        UNROLL for (int r = 0; r < TILE_ROWS; r++) sums[o][m][r] += w * held[chunk][field][r];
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
