/* Converts lanes between half and float with the instructions of F16C, which the handlers for AVX2
 * may use. A half lies in the low bits of its lane, and `count` is a multiple of 8. */
#pragma once
#include "simd.h"

#ifdef __AVX2__
#define AIOCL_HAS_F16C 1
#define AIOCL_CONVERSION(name, expression)                                                      \
    __attribute__((target("f16c"))) static void name(void *to, const void *from, int64_t count) { \
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i += 8) {                         \
            __m256 lanes = _mm256_loadu_ps((const float *)from + i);                             \
            _mm256_storeu_ps((float *)to + i, (__m256)(expression));                             \
        }                                                                                       \
    }
#define AIOCL_NARROWED(lanes) _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT)

static inline __m128i aiocl_low_halves(__m256 lanes) {
    __m256i order = _mm256_set1_epi64x(0x0D0C090805040100);
    return _mm256_castsi256_si128(
        _mm256_permute4x64_epi64(_mm256_shuffle_epi8((__m256i)lanes, order), 0x08));
}
#else
#define AIOCL_HAS_F16C 0
#define AIOCL_CONVERSION(name, expression) \
    static inline void name(void *to, const void *from, int64_t count) {}
#endif

AIOCL_CONVERSION(aiocl_from_half, _mm256_cvtph_ps(aiocl_low_halves(lanes)))
AIOCL_CONVERSION(aiocl_to_half, _mm256_cvtepu16_epi32(AIOCL_NARROWED(lanes)))
AIOCL_CONVERSION(aiocl_round_half, _mm256_cvtph_ps(AIOCL_NARROWED(lanes)))
