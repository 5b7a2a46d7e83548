// Within a few units in the last place, which OpenCL does not promise of its native functions.
#define fast_exp exp
#define fast_reciprocal 1.0f /
#define exp_flushing exp
