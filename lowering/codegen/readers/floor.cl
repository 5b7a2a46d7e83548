#pragma symbols floor_divide_$T floor_remainder_$T
// Division may be 2.5 ulp off, which would put the floor of an exact multiple one too low. So it
// only gives a guess, and fma, which every device rounds correctly, shows what the guess leaves.
INLINE $T floor_divide_$T($T a, $T b) {
  const $T guess = rint(a / b), near = guess + rint(fma(-guess, b, a) / b);
  const $T rest = fma(-near, b, a);
  const $T exact = rest != 0 && (rest < 0) != (b < 0) ? near - 1 : near;
  return isfinite(rest) ? exact : guess;
}

// Some drivers build fmod on their division, so it serves only for quotients beyond a float.
INLINE $T floor_remainder_$T($T a, $T b) {
  const $T times = floor_divide_$T(a, b), rest = fmod(a, b);
  return fabs(times) < 0x1p24f && isfinite(b) ? fma(-times, b, a)
                                              : FLOOR_REMAINDER(rest, b, ($T)(0));
}
