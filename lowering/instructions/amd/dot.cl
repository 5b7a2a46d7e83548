#pragma symbols add_dots
#if DOT_VERSION == 11
#define ADD_DOT(lane) __builtin_amdgcn_sudot4(true, input, true, weights.lane, sums.lane, false)
#else
#define ADD_DOT(lane) __builtin_amdgcn_sdot4(input, weights.lane, sums.lane, false)
#endif
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) { return (WORDS)(EACH_WORD(ADD_DOT)); }
#undef ADD_DOT
