/* Keeps the caller's floating-point mode from our results. A program linked with -ffast-math
 * flushes subnormals, and any may change the rounding or trap on NaN. */
#ifndef RONDO_BASE_REDUCE_FLOAT_MODE_H
#define RONDO_BASE_REDUCE_FLOAT_MODE_H

#ifdef __x86_64__
#include <stdbool.h>
#include <xmmintrin.h>

/* Reading this register is much cheaper than writing it, or than fegetenv. */
typedef unsigned float_mode;

static inline bool float_mode_is_standard(float_mode mode)
{
    return (mode & ~(unsigned)_MM_EXCEPT_MASK) == _MM_MASK_MASK;
}

static inline float_mode enter_standard_floats(void)
{
    float_mode saved = _mm_getcsr();
    if (!float_mode_is_standard(saved))
        _mm_setcsr(_MM_MASK_MASK);
    return saved;
}

static inline void leave_standard_floats(float_mode saved)
{
    if (!float_mode_is_standard(saved))
        _mm_setcsr(saved);
}
#else
#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode enter_standard_floats(void)
{
    float_mode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

static inline void leave_standard_floats(float_mode saved)
{
    fesetenv(&saved);
}
#endif

#endif
