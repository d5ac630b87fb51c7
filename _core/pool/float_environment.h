/* Gives a thread the default floating-point environment for a while, and then its own back.
 *
 * The program may have changed the rounding mode, may trap, or may flush denormals to zero. It may
 * also test its exception flags later. The C library's functions for this take as long as a small
 * kernel, so on x86-64 they are used only if the old x87 unit is not in its default state. */
#pragma once

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    bool is_whole;
    uint32_t sse; /* all that has to be kept, unless `is_whole` */
    fenv_t whole;
} FloatEnvironment;

#ifdef __x86_64__
enum { SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f, EXCEPTION_FLAGS = 0x3f };

static inline bool x87_is_untouched(void) {
    uint16_t control, status;
    __asm__ volatile("fnstcw %0; fnstsw %1" : "=m"(control), "=m"(status));
    return control == X87_DEFAULT && !(status & EXCEPTION_FLAGS);
}
#endif

static inline void enter_default_floats(FloatEnvironment *own) {
#ifdef __x86_64__
    if (!(own->is_whole = !x87_is_untouched())) {
        own->sse = __builtin_ia32_stmxcsr();
        if ((own->sse & ~EXCEPTION_FLAGS) != SSE_DEFAULT) __builtin_ia32_ldmxcsr(SSE_DEFAULT);
        return;
    }
#endif
    fegetenv(&own->whole);
    fesetenv(FE_DFL_ENV);
}

static inline void leave_default_floats(const FloatEnvironment *own) {
#ifdef __x86_64__
    if (!own->is_whole) {
        if (!x87_is_untouched()) fesetenv(FE_DFL_ENV);
        if (__builtin_ia32_stmxcsr() != own->sse) __builtin_ia32_ldmxcsr(own->sse);
        return;
    }
#endif
    fesetenv(&own->whole);
}
