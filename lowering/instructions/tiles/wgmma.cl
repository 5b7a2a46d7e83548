// Four warps multiply UNIT_ROWS rows by 64 columns. The weights are the instruction's left operand,
// since only the right one may have few rows.
#define LANE_SUMS (UNIT_ROWS / 2)
#define LANE_RUNS (UNIT_ROWS / 4)
#define RUN_ROW(lane, run) ((run) / 2 * 8 + (run) % 2 + (lane) % 4 * 2)
#define RUN_COLUMN(lane, run) ((lane) / 4 * 2)
#define RUN_OF(sums, run) (Total2)(sums[2 * (run) - (run) % 2], sums[2 * (run) - (run) % 2 + 2])
#define SUM_AS_FLOAT(sum) (sum)
#define Sum Total
#define Inputs Descriptor
#define Weights Descriptor
#define load_inputs(context, from, row, piece) descriptor_of((from) + 8 * (row), piece)
#define load_weights(context, from, row, piece) descriptor_of((from) + 8 * (row), piece)
#define multiply(context, sums, inputs, weights, adds) wgmma(sums, weights, inputs, adds)
