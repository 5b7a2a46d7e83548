// Has a sum computed by this point. AMD's compiler would put the products off until the sum is next
// read, and spill all the operands that it has loaded for them. No other needs telling.
#ifdef __AMDGCN__
#define SETTLE(sum) __asm__ volatile("" : "+v"(sum))
#else
#define SETTLE(sum)
#endif
