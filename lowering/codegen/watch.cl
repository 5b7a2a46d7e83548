// Sees every vector of a tensor that becomes halves. Its record among the flags is an alarm, and
// then the sizes of a few samples, which every call writes anew. In a loop, a sample that was too
// small in any step stays so.
const uint vector = (uint)row_of(p, $height, $width) * $slices + (uint)c / $lanes;
const bool is_sample = $stride && vector % max($stride, 1) == 0;
const $floatn size = fabs($value);
if (is_sample | $is_large) {
  global uchar *record = $record;
  global uchar *sample = record + 1 + vector / max($stride, 1);
  if ($is_lost) record[0] = $alarm;
  const float peak = $peak;
  // A sample of one step can't clear another step.
  if (is_sample && !($is_in_loop && *sample == $alarm))
    *sample = !$is_in_loop && peak >= $ample ? $normal : peak >= $faint ? $modest : peak > 0 ? $alarm : 0;
}
