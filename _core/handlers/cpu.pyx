"""Says whether this processor can run the handlers that were compiled for AVX2."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #include <cpuid.h>
    static int aiocl_has_f16c(void) {  /* Older compilers have no name for it. */
        unsigned a, b, c, d;
        return __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C;
    }
    #define AIOCL_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") \\
                            && __builtin_cpu_supports("bmi2") && aiocl_has_f16c())
    #else
    #define AIOCL_HAS_AVX2 0
    #endif
    """
    const bint HAS_AVX2 "AIOCL_HAS_AVX2"


def has_avx2():
    return HAS_AVX2
