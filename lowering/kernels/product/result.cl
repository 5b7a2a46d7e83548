// Finishes and stores the sums. A unit has DOWN by ACROSS tiles, interleaved with the other units'.
#pragma symbols store_sums
#define DOWN (UNIT_ROWS / TILE_ROWS)
#define ACROSS (UNIT_COLUMNS / TILE_COLUMNS)
#define TILE_ROW(unit, i) (((i) * ROW_UNITS + (unit) / COLUMN_UNITS % ROW_UNITS) * TILE_ROWS)
#define TILE_COLUMN(unit, j) (((j) * COLUMN_UNITS + (unit) % COLUMN_UNITS) * TILE_COLUMNS)
#define SPLIT_OF(unit) (SPLITS > 1 ? (unit) / (ROW_UNITS * COLUMN_UNITS) : 0)
#define FOR_MY_TILES UNROLL for (int i = 0; i < DOWN; i++) UNROLL for (int j = 0; j < ACROSS; j++)
#define FOR_MY_RUNS FOR_MY_TILES UNROLL for (int run = 0; run < LANE_RUNS; run++)
#define MY_ROW (TILE_ROW(unit, i) + RUN_ROW(get_local_id(0) % LANES, run))
#define MY_COLUMN (TILE_COLUMN(unit, j) + RUN_COLUMN(get_local_id(0) % LANES, run))

#ifndef LATE_SCALES
#define LATE_SCALES(m, c) (Total4)(1)
#endif
#if PARTS > 1
#define finish(p, c, sums) (sums)
#define write(p, c, sums)                                                                      \
  ((global FINISHED *)PARTIAL)[(PART * ROWS + row_of(p, DST_H, DST_W)) * ((OUTPUTS + 3) / 4) + \
                               (c) / 4] = (sums)
#endif

#if STORES_DIRECTLY
#define store(p, c, sums) write(p, c, finish(p, c, sums))
INLINE void store_sums(CONTEXT_PARAMETERS, local uint4 *memory, Total sums[DOWN][ACROSS][LANE_SUMS],
                       uint unit, uint first_row, uint first_column) {
  STORE_TILE(GROUP_ROWS, first_row + GROUP_ROWS, GROUP_COLUMNS, first_column + GROUP_COLUMNS,
    FOR_MY_RUNS STORE_ROW(first_row + MY_ROW, first_column + MY_COLUMN,
                          RUN_OF(sums[i][j], run) * LATE_SCALES(0, first_column + MY_COLUMN)))
}
#else
// The sums pass through local memory, where the splits and the matrices of a gated layer meet.
// Neighbouring threads then finish neighbouring channels.
#define PITCH (GROUP_COLUMNS / 4 + 1)
#define ROW_THREADS (GROUP_COLUMNS / 4 / MATRICES)
#define ROW_STEP (THREADS / ROW_THREADS)
INLINE void store_sums(CONTEXT_PARAMETERS, local uint4 *memory, Total sums[DOWN][ACROSS][LANE_SUMS],
                       uint unit, uint first_row, uint first_column) {
  local Total4 *tile = (local Total4 *)memory;
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_RUNS
    ((local RUN_TYPE *)(tile + (SPLIT_OF(unit) * GROUP_ROWS + MY_ROW) * PITCH))[MY_COLUMN / RUN] =
        RUN_OF(sums[i][j], run);
  barrier(CLK_LOCAL_MEM_FENCE);

  const uint vector = get_local_id(0) % ROW_THREADS, c = first_column / MATRICES + 4 * vector;
  const uint end = min((uint)GROUP_ROWS, ROWS - first_row);
  if (c >= OUTPUTS) return;
  Total4 scales[MATRICES];
  UNROLL for (int m = 0; m < MATRICES; m++) scales[m] = LATE_SCALES(m, c);
  // All that a batch reads is asked for before any of it is stored.
  _Pragma("unroll 1")
  for (uint first = get_local_id(0) / ROW_THREADS; first < end; first += BATCH * ROW_STEP) {
    FINISHED values[BATCH];
    Place places[BATCH];
    UNROLL for (int i = 0; i < BATCH; i++) {
      const uint row = min(first + i * ROW_STEP, end - 1);
      Total4 totals[MATRICES];
      UNROLL for (int m = 0; m < MATRICES; m++) {
        local const Total4 *from = tile + row * PITCH + m * ROW_THREADS + vector;
        totals[m] = *from;
        UNROLL for (int split = 1; split < SPLITS; split++) totals[m] += from[split * GROUP_ROWS * PITCH];
        totals[m] *= scales[m];
      }
      const Place p = places[i] = destination(first_row + row, PHASE);
      values[i] = finish(OVERHANGS ? at(p.b, min(p.y, DST_H - 1), min(p.x, DST_W - 1)) : p,
                         GROUP * OUTPUTS + c, SUM_VECTOR(totals));
    }
    UNROLL for (int i = 0; i < BATCH; i++)
      if (first + i * ROW_STEP < end && (!OVERHANGS || inside(places[i], DST_H, DST_W)))
        write(places[i], GROUP * OUTPUTS + c, values[i]);
  }
}
#endif
