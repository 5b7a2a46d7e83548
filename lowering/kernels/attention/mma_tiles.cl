// Keys and values lie in local memory in the layout that they have, as lines of runs of eight.
#define SPLIT_THREADS (SUBGROUP_SIZE * WARPS)
#define PADDED(n) (((n) + 15) / 16 * 16)
#define LINES(by_time, depth) ((by_time) ? PADDED(depth) : TILE_KEYS)
#define RUNS(by_time, depth) (((by_time) ? TILE_KEYS : PADDED(depth)) / 8)
// In pieces of 16 bytes. The spare one keeps neighbouring lines off each other's banks.
#define PITCH(by_time, depth) (RUNS(by_time, depth) * RUN_PIECES + 1)
#define KEY_SIZE (LINES(KEY_BY_TIME, DEPTH) * PITCH(KEY_BY_TIME, DEPTH))
#define STAGE_SIZE (KEY_SIZE + LINES(VALUE_BY_TIME, VALUE_DEPTH) * PITCH(VALUE_BY_TIME, VALUE_DEPTH))
#define QUERY_PITCH PITCH(false, DEPTH)
#define FOUR(array) (float4)((array)[0], (array)[1], (array)[2], (array)[3])
