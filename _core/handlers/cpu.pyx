"""Says whether this processor can run the handlers that were compiled for AVX2."""

cdef extern from *:
    """
    #ifdef __x86_64__
    #define AIOCL_HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") \\
                            && __builtin_cpu_supports("bmi2"))
    #else
    #define AIOCL_HAS_AVX2 0
    #endif
    """
    const bint HAS_AVX2 "AIOCL_HAS_AVX2"


def has_avx2():
    return HAS_AVX2
