// The driver assembles for sm_90, which lacks what only Hopper has. So such a line of PTX hides in
// a comment, until the runtime takes this prefix off the built program and loads it for sm_90a.
#define SM_90A "trap; // sm_90a: "

// All of a kernel's local memory, which may be more than the 48 KB that OpenCL offers.
#define LARGE_LOCAL(name, bytes)                                            \
  uint name##_address;                                                      \
  asm volatile(SM_90A ".shared .align 1024 .b8 large[%1]; mov.u32 %0, large;" \
               : "=r"(name##_address) : "n"(bytes));                        \
  local uint4 *const name = (local uint4 *)(size_t)name##_address
