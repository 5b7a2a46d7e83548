// For stage_each.cl: adds up the parts that the threads of a split sum left in local memory.
${sum}4 sum = 0;
_Pragma("unroll 8") for (int split = 0; split < $splits; split++)
  sum += as_${sum}4(tiles[$scratch + (item / $slices * $splits + split) * $slices + item % $slices]);
$store(p, c, sum);
