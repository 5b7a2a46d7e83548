#pragma symbols add_dots
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_accumulate_int8 : enable
#define ADD_DOT(lane) arm_dot_acc(as_char4(input), as_char4(weights.lane), sums.lane)
INLINE WORDS add_dots(WORDS sums, int input, WORDS weights) { return (WORDS)(EACH_WORD(ADD_DOT)); }
#undef ADD_DOT
