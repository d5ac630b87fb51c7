/* What the interpreter's loops need and Cython cannot express: C qualifiers, and SIMD instructions
 * that have no C operator. Each function also has a plain form, for processors without AVX2. */
#pragma once
#include <stdint.h>
#ifdef __SSE2__
#include <immintrin.h>
#endif

typedef void *__restrict aiocl_register;

/* The bit of each lane in a word of the mask. A loop that reads this table vectorises, where one
 * that shifts by the lane's number may not. */
#define AIOCL_BITS(n) 1u << (n), 2u << (n), 4u << (n), 8u << (n)
static const uint32_t aiocl_lane_bit[32] __attribute__((unused)) = {
    AIOCL_BITS(0),  AIOCL_BITS(4),  AIOCL_BITS(8),  AIOCL_BITS(12),
    AIOCL_BITS(16), AIOCL_BITS(20), AIOCL_BITS(24), AIOCL_BITS(28)};

static const uint32_t aiocl_no_lanes[32] __attribute__((unused)) = {0};

/* The sign bits of 32 lanes, as a mask word. */
static inline uint32_t aiocl_sign_bits(const int32_t *lanes) {
    uint32_t bits = 0;
#if defined(__AVX2__)
    const __m256i_u *runs = (const __m256i_u *)lanes; /* Packing keeps the signs, but not the order. */
    __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(runs[0], runs[1]),
                                       _mm256_packs_epi32(runs[2], runs[3]));
    __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    bits = _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order));
#elif defined(__SSE2__)
    for (int i = 0; i < 32; i += 4)
        bits |= (uint32_t)_mm_movemask_ps(_mm_loadu_ps((const float *)lanes + i)) << i;
#else
    for (int i = 0; i < 32; i++) bits |= (uint32_t)(lanes[i] < 0) << i;
#endif
    return bits;
}

/* Copies a constant size: 16 bytes, or a multiple of 32. Compilers turn a loop that only copies
 * into a call of memmove, which is slow on short runs; the empty asm statement prevents that. */
typedef char aiocl_bytes16 __attribute__((vector_size(16), aligned(1), may_alias));
typedef char aiocl_bytes32 __attribute__((vector_size(32), aligned(1), may_alias));

static inline __attribute__((always_inline)) void aiocl_copy(void *to, const void *from, int size) {
    if (size == 16) *(aiocl_bytes16 *)to = *(const aiocl_bytes16 *)from;
#pragma GCC unroll 8
    for (int i = 0; i < size / 32; i++) {
        ((aiocl_bytes32 *)to)[i] = ((const aiocl_bytes32 *)from)[i];
        __asm__("");
    }
}

/* Zero-extends 8 values of 1 or 2 bytes. */
static inline void aiocl_widen(uint32_t *to, const void *from, int size) {
#ifdef __AVX2__
    _mm256_storeu_si256((__m256i *)to, size == 1 ? _mm256_cvtepu8_epi32(_mm_loadl_epi64(from))
                                                 : _mm256_cvtepu16_epi32(_mm_loadu_si128(from)));
#else
    typedef uint16_t __attribute__((aligned(1))) packed;
    for (int i = 0; i < 8; i++)
        to[i] = size == 1 ? ((const uint8_t *)from)[i] : ((const packed *)from)[i];
#endif
}

/* The upper halves of the products of 8 lanes and one factor. */
static inline void aiocl_high_products(uint32_t *result, const uint32_t *lanes, uint32_t factor) {
#ifdef __AVX2__
    __m256i a = _mm256_loadu_si256((const __m256i *)lanes), b = _mm256_set1_epi32(factor);
    __m256i even = _mm256_srli_epi64(_mm256_mul_epu32(a, b), 32);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(a, 32), b);
    _mm256_storeu_si256((__m256i *)result, _mm256_blend_epi32(even, odd, 0xAA));
#else
    for (int i = 0; i < 8; i++) result[i] = (uint64_t)lanes[i] * factor >> 32;
#endif
}

/* Keeps the loop around it from being vectorised into gathers, which are slower than loads. */
#define aiocl_do_not_vectorise() __asm__ volatile("")

/* Calls a function of libmvec. These take and return whole SIMD registers, so a function of one
 * argument can be called as if it had two. */
#ifdef __AVX2__
#define AIOCL_SIMD_BYTES 32
#else
#define AIOCL_SIMD_BYTES 16
#endif
typedef float aiocl_simd __attribute__((vector_size(AIOCL_SIMD_BYTES), aligned(4), may_alias));

static inline void aiocl_call_simd(void *function, void *result, const void *a, const void *b) {
    *(aiocl_simd *)result = ((aiocl_simd(*)(aiocl_simd, aiocl_simd))function)(
        *(const aiocl_simd *)a, *(const aiocl_simd *)b);
}
