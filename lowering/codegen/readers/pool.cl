// Cells in the zero padding take part as zeros; those further out are left out.
$values result = $averages ? 0 : $lowest;
int$n index = 0;
int count = 0;
$unroll for (int ky = 0; ky < $window_y; ky++)
  $unroll for (int kx = 0; kx < $window_x; kx++) {
    const Place q = at(p.b, p.y * $stride_y - $pad_y + ky, p.x * $stride_x - $pad_x + kx);
    if (q.y < -$top || q.y >= $height + $bottom || q.x < -$left || q.x >= $width + $right) continue;
    const $values v = inside(q, $height, $width) ? $input(q, c) : ($values)(0);
    const int$n wins = v > result || (v != v && result == result);
    index = wins ? (int$n)(ky * $window_x + kx) : index;
    result = $averages ? result + v : MAXIMUM(v, result);
    count++;
  }
#if $wants_index
return index;
#elif $averages && $has_integers
return (result + (result < 0 ? ($values)(-(count / 2)) : ($values)(count / 2))) / max(count, 1);
#elif $has_integers
return result;
#else
return $averages ? result / (float)count : result;
#endif
