// The high halves of the weights are zeros, so the input's may hold its sign.
#define add_short_dots(sums, inputs, weights)                                     \
  ({                                                                              \
    __typeof__(sums) total = sums;                                                \
    __asm__("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(inputs), "v"(weights));     \
    total;                                                                        \
  })
