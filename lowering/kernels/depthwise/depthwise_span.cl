#pragma symbols convolve_span
#define STRIP_AT(x, near_edge) \
  FOR_MY_CHANNELS(0, STRIP_C, STRIP_LANES, strip(CONTEXT, at(first.b, first.y, x), c, near_edge))

// Convolves SPAN pixels of a line, from `first` on. A strip at a padded or ragged end has a copy
// of its own, in which the compiler knows which guards hold.
INLINE void convolve_span(CONTEXT_PARAMETERS, Place first) {
  _Pragma("unroll 1") for (int x = first.x; x < min(first.x + SPAN, DST_W); x += COLUMNS) {
    if (GUARDS_FIRST && x == 0) {
      STRIP_AT(0, true);
    } else if (GUARDS_LAST && x == LAST_STRIP) {
      STRIP_AT(LAST_STRIP, true);
    } else {
      STRIP_AT(x, GUARDS_OTHERS);
    }
  }
}
