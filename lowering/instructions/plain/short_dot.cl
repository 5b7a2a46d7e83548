// Each lane of `inputs` fits 16 bits. Those of `weights` have theirs in the low half, then zeros.
#define add_short_dots(sums, inputs, weights) ((sums) + (inputs) * ((weights) << 16 >> 16))
