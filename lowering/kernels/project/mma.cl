// The product on NVIDIA's tensor cores. Inputs and packed weights pass through a ring of BUFFERS
// stages, 64 values deep, and the weights become halves in registers. A warp sums TILE_ROWS by
// TILE_COLUMNS blocks of 16x16 for each matrix.
// A sum may take its terms in any order, so lane 4 * g + t takes the 16 from 16 * t on, of rows g
// and g + 8. That is one plain read of each operand, whatever the packing.
#define THREADS (32 * ROW_WARPS * COLUMN_WARPS)
#define GROUP_ROWS (16 * TILE_ROWS * ROW_WARPS)
#define GROUP_OUTPUTS (16 * TILE_COLUMNS * COLUMN_WARPS)
#define ROW_GROUPS ((ROWS + GROUP_ROWS - 1) / GROUP_ROWS)
#define STAGES (DEPTH / 64)
#define PIECES (BITS / 2)  // of 16 bytes, in a stage of one row of weights
#define STAGE_PIECES (8 * GROUP_ROWS + MATRICES * GROUP_OUTPUTS * PIECES)
#define TILES (2 * TILE_COLUMNS)
#define FOR_MY_TILES \
  UNROLL for (int m = 0; m < MATRICES; m++) UNROLL for (int j = 0; j < TILES; j++)
// Rows of 128 bytes trade pieces with their neighbours, to fall on other banks.
#define SWIZZLED(row, piece, pieces) ((row) * (pieces) + ((piece) ^ ((pieces) == 8 ? (row) & 1 : 0)))

// Outputs are dealt to a block's columns so that a lane's four sums of a row are neighbours.
INLINE uint output_at(uint column) {
  return column / 16 * 16 + column % 8 / 2 * 4 + column % 16 / 8 * 2 + column % 2;
}

INLINE void fetch_stage(CONTEXT_PARAMETERS, local uint4 *to, uint row, uint output, uint stage) {
  UNROLL for (uint done = 0; done < 8 * GROUP_ROWS; done += THREADS) {
    const uint i = done + get_local_id(0);
    if (8 * GROUP_ROWS % THREADS && i >= 8 * GROUP_ROWS) break;
    const Place p = place_of(min(row + i / 8, ROWS - 1u), DST_H, DST_W);
    const int c = 64 * stage + i % 8 * 8;
#if COPIES
    copy_async(to + SWIZZLED(i / 8, i % 8, 8), INPUT_ADDRESS, true);
#else
    to[SWIZZLED(i / 8, i % 8, 8)] = (uint4)(pack_half4(input(p, c)), pack_half4(input(p, c + 4)));
#endif
  }
  UNROLL for (int m = 0; m < MATRICES; m++)
    UNROLL for (uint done = 0; done < GROUP_OUTPUTS * PIECES; done += THREADS) {
      const uint i = done + get_local_id(0), column = i / PIECES;
      if (GROUP_OUTPUTS * PIECES % THREADS && i >= GROUP_OUTPUTS * PIECES) break;
      const uint from = min(output + output_at(column), OUTPUTS - 1u) * STAGES + stage;
      copy_async(to + 8 * GROUP_ROWS + SWIZZLED(m * GROUP_OUTPUTS + column, i % PIECES, PIECES),
                 (global const uint4 *)VALUES(m) + from * PIECES + i % PIECES, true);
    }
}

INLINE void fetch_scales(CONTEXT_PARAMETERS, ushort to[MATRICES][TILES], uint first, uint stage) {
#if !SCALES_LATE
  const uint lane = get_local_id(0) % 32;
  FOR_MY_TILES {
    const uint output = min(first + output_at(8 * j + lane / 4), OUTPUTS - 1u);
    to[m][j] = ((global const ushort *)SCALES(m))[BLOCK_OF(output, 64 * stage + lane % 4 * 16)];
  }
#endif
}

KERNEL(THREADS) project_mma(PARAMETERS) {
  local uint4 ring[BUFFERS][STAGE_PIECES];
  const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32, g = lane / 4, t = lane % 4;
  const uint first_row = get_group_id(0) % ROW_GROUPS * GROUP_ROWS;
  const uint first_output = get_group_id(0) / ROW_GROUPS * GROUP_OUTPUTS;
  const uint warp_row = warp / COLUMN_WARPS * 16 * TILE_ROWS;
  const uint warp_column = warp % COLUMN_WARPS * 16 * TILE_COLUMNS;

  UNROLL for (uint stage = 0; stage < BUFFERS - 1; stage++) {
    if (stage < STAGES) fetch_stage(CONTEXT, ring[stage], first_row, first_output, stage);
    COMMIT_COPIES;
  }
  ushort next_scales[MATRICES][TILES] = {{0}};
  fetch_scales(CONTEXT, next_scales, first_output + warp_column, 0);
  float sums[MATRICES][TILE_ROWS][TILES][4] = {{{{0}}}};
  _Pragma("unroll 1") for (uint stage = 0; stage < STAGES; stage++) {
    AWAIT_COPIES(BUFFERS - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint ahead = stage + BUFFERS - 1;
    if (ahead < STAGES) fetch_stage(CONTEXT, ring[ahead % BUFFERS], first_row, first_output, ahead);
    COMMIT_COPIES;
    uint scales[MATRICES][TILES];
    FOR_MY_TILES scales[m][j] = next_scales[m][j] * 0x10001u;
    fetch_scales(CONTEXT, next_scales, first_output + warp_column, min(stage + 1, STAGES - 1u));

    local const uint4 *inputs = ring[stage % BUFFERS], *weights = inputs + 8 * GROUP_ROWS;
    UNROLL for (int side = 0; side < 2; side++) {
      uint a[TILE_ROWS][2][4];
      UNROLL for (int i = 0; i < TILE_ROWS; i++) {
        const uint row = warp_row + 16 * i + g;
        const uint4 upper = inputs[SWIZZLED(row, 2 * t + side, 8)];
        const uint4 lower = inputs[SWIZZLED(row + 8, 2 * t + side, 8)];
        a[i][0][0] = upper.x, a[i][0][1] = lower.x, a[i][0][2] = upper.y, a[i][0][3] = lower.y;
        a[i][1][0] = upper.z, a[i][1][1] = lower.z, a[i][1][2] = upper.w, a[i][1][3] = lower.w;
      }
      FOR_MY_TILES {
        const uint column = m * GROUP_OUTPUTS + warp_column + 8 * j + g;
        local const uint *mine = (local const uint *)(weights + column * PIECES) + t * PIECES;
        const uint4 w = BITS == 16  ? weights[SWIZZLED(column, 2 * t + side, 8)]
                        : BITS == 8 ? (uint4)(((local const uint2 *)mine)[side], 0, 0)
                                    : (uint4)(BITS == 4 ? mine[side] : *mine >> 16 * side, 0, 0, 0);
        const uint words[4] = {w.x, w.y, w.z, w.w};
        UNROLL for (int step = 0; step < 2; step++) {
          const uint b0 = pair_of(words, 2 * step, scales[m][j]);
          const uint b1 = pair_of(words, 2 * step + 1, scales[m][j]);
          UNROLL for (int i = 0; i < TILE_ROWS; i++) mma(sums[m][i][j], a[i][step], b0, b1);
        }
      }
    }
  }

#define VECTOR(m)                                                                          \
  (float4)(sums[m][i][2 * j][2 * h], sums[m][i][2 * j][2 * h + 1],                         \
           sums[m][i][2 * j + 1][2 * h], sums[m][i][2 * j + 1][2 * h + 1]) * late[m]
  UNROLL for (int j = 0; j < TILE_COLUMNS; j++) {
    const uint c = first_output + warp_column + 16 * j + 4 * t;
    float4 late[MATRICES];
    UNROLL for (int m = 0; m < MATRICES; m++) late[m] = late_scales(CONTEXT, m, c);
    UNROLL for (int i = 0; i < TILE_ROWS; i++)
      UNROLL for (int h = 0; h < 2; h++) {
        const uint row = first_row + warp_row + 16 * i + 8 * h + g;
        if ((ROWS % GROUP_ROWS == 0 || row < ROWS) && (OUTPUTS % GROUP_OUTPUTS == 0 || c < OUTPUTS))
          store(place_of(row, DST_H, DST_W), c, JOINED(float8, VECTOR(0), VECTOR(MATRICES - 1)));
      }
  }
}
