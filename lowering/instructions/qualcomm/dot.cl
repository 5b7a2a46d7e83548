#pragma symbols add_dots
#pragma OPENCL EXTENSION cl_qcom_dot_product8 : enable
// Its first bytes are signed, and its second unsigned.
#define ADD_DOT(lane) qcom_dot8_acc(as_uint(weights.lane), as_uint(input), sums.lane)
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) { return (WORDS)(EACH_WORD(ADD_DOT)); }
#undef ADD_DOT
