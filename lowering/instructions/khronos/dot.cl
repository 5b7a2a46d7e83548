#pragma symbols add_dots
#define ADD_DOT(lane) sums.lane + dot_4x8packed_ss_int(as_uint(input), as_uint(weights.lane))
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) { return (WORDS)(EACH_WORD(ADD_DOT)); }
#undef ADD_DOT
