// The weights are packed as they will lie in local memory, 64 columns of one stage after another.
#define MATRICES 1
#define JOINED(type, first, second) (first)
#define LATE_SCALES(m, c) (float4)(1)
#define PANELS ((OUTPUTS + 63) / 64)

INLINE void fetch_weights(CONTEXT_PARAMETERS, local uint4 *to, uint first_column, uint stage) {
  FOR_MY_PIECES(i, 8 * GROUP_COLUMNS) {
    const uint panel = PHASE * PANELS + min(first_column / 64 + done / 512, PANELS - 1u);
    global const uint4 *from = (global const uint4 *)WEIGHTS + (panel * STAGES_OF(TAPS) + stage) * 512;
    copy_async(to + i, from + get_local_id(0) + done % 512, true);
  }
}
