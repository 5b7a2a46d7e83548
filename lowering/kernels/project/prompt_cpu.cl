// A work item takes TILE_ROWS rows of the input, which are the lanes of its vectors, against
// ITEM_OUTPUTS rows of weights. It unpacks those once for all its rows, SEGMENT chunks of COLUMNS at
// a time, so its inner loop only multiplies and adds, whatever the format.
#define PLACE_IN_CHUNK(c) ((c) % FIELDS * LANES + (c) / FIELDS)
#define TILE_ROWS (VECTORS * LANES)
#define TILE (COLUMNS / MATRICES)
#define FOR_MY_SUMS \
  UNROLL for (int j = 0; j < COLUMNS; j++) UNROLL for (int v = 0; v < VECTORS; v++)
#define LANE(vectors, i) ((local float *)(vectors))[i]
// Column `j` is a row of the weights of this matrix.
#define MATRIX(j) ((j) / TILE)
#define ROW(j) (OUTPUTS % TILE ? min(output + (j) % TILE, OUTPUTS - 1u) : output + (j) % TILE)

// In local memory: held, unpacked_weights, totals.
KERNEL_BODY {
  const uint first_row = get_group_id(0) % ROW_ITEMS * TILE_ROWS;
  const uint first = get_group_id(0) / ROW_ITEMS * ITEM_OUTPUTS;
  // The input is transposed on its way in, four rows by four channels at a time.
  _Pragma("unroll 1") for (uint chunk = 0; chunk < CHUNKS; chunk++)
    _Pragma("unroll 1") for (uint r = 0; r < TILE_ROWS; r += 4)
      UNROLL for (uint c = 0; c < CHUNK; c += 4) {
        float4 x[4];
        UNROLL for (uint i = 0; i < 4; i++) {
          const Place p = place_of(min(first_row + r + i, ROWS - 1u), DST_H, DST_W);
          x[i] = input(p, chunk * CHUNK + c);
        }
#define HELD(i) ((local float4 *)held[chunk * CHUNK + PLACE_IN_CHUNK(c + (i))])[r / 4]
        HELD(0) = (float4)(x[0].x, x[1].x, x[2].x, x[3].x);
        HELD(1) = (float4)(x[0].y, x[1].y, x[2].y, x[3].y);
        HELD(2) = (float4)(x[0].z, x[1].z, x[2].z, x[3].z);
        HELD(3) = (float4)(x[0].w, x[1].w, x[2].w, x[3].w);
      }

  for (uint output = first; output < min(first + ITEM_OUTPUTS, (uint)OUTPUTS); output += TILE) {
    VECTOR(float) sums[COLUMNS][VECTORS];
    FOR_MY_SUMS sums[j][v] = 0;
    _Pragma("unroll 1") for (uint done = 0; done < CHUNKS; done += SEGMENT) {
      _Pragma("unroll 1") for (uint j = 0; j < COLUMNS; j++)
        UNROLL for (uint s = 0; s < SEGMENT; s++) {
          const uint block = BLOCK_OF(ROW(j), (done + s) * CHUNK);
          const float scale = SCALES_LATE ? 1 : scale_of(CONTEXT, MATRIX(j), block);
          // The same place of the next tile, whose rows are too short to be noticed as a stream.
          if (s * CHUNK * BITS % 512 == 0)
            FETCH((global const uchar *)VALUES(MATRIX(j)) +
                  ((size_t)(ROW(j) + TILE) * CHUNKS + done + s) * (CHUNK * BITS / 8));
          UNROLL for (int field = 0; field < FIELDS; field++)
            unpacked_weights[j][s][field] =
                weights_of(CONTEXT, MATRIX(j), ROW(j), done + s, field) * scale;
        }
      _Pragma("unroll 2") for (size_t k = 0; k < SEGMENT * CHUNK; k++)
        FOR_MY_SUMS sums[j][v] += LANE(unpacked_weights[j], k) * held[done * CHUNK + k][v];
    }
    FOR_MY_SUMS {
      const float scale = SCALES_LATE ? scale_of(CONTEXT, MATRIX(j), BLOCK_OF(ROW(j), 0)) : 1;
      totals[j][v] = sums[j][v] * scale;
    }
#define FOUR(j) (float4)(LANE(totals[j], r), LANE(totals[(j) + 1], r), \
                         LANE(totals[(j) + 2], r), LANE(totals[(j) + 3], r))
    _Pragma("unroll 1") for (uint r = 0; r < min((uint)TILE_ROWS, ROWS - first_row); r++)
      UNROLL for (uint j = 0; j < TILE; j += 4)
        if (OUTPUTS % TILE == 0 || output + j < OUTPUTS)
          store(place_of(first_row + r, DST_H, DST_W), output + j,
                PAIRED(float8, FOUR(j), FOUR(j + TILE)));
  }
}
