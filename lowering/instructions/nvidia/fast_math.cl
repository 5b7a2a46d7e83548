#pragma symbols exp_flushing
#define fast_exp native_exp
#define fast_reciprocal native_recip

// One instruction, since a subnormal result may be zero.
INLINE float exp_flushing(float x) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * M_LOG2E_F));
  return power;
}
