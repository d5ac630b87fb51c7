/* Gathers and scatters for a run of 8 lanes, whose addresses are data + indices[lane] * scale.
 * With AVX2 they are made of loads and shuffles; otherwise they are plain loops. */
#pragma once
#include <string.h>

#include "simd.h"

#define AIOCL_INLINE static inline __attribute__((always_inline))
#define AIOCL_AT(lane) ((float *)(data + indices[lane] * scale))

/* Reads 4 bytes for each lane. */
AIOCL_INLINE void aiocl_gather_run(uint32_t *result, const char *data, const int32_t *indices,
                                   int64_t scale) {
#ifdef __AVX2__ /* quicker than the gather instruction on most processors */
#define AIOCL_PAIR(n) \
    _mm256_blend_ps(_mm256_broadcast_ss(AIOCL_AT(n)), _mm256_broadcast_ss(AIOCL_AT(n + 1)), 0xAA)
    __m256 low = _mm256_blend_ps(AIOCL_PAIR(0), AIOCL_PAIR(2), 0xCC);
    __m256 high = _mm256_blend_ps(AIOCL_PAIR(4), AIOCL_PAIR(6), 0xCC);
    _mm256_storeu_ps((float *)result, _mm256_blend_ps(low, high, 0xF0));
#else
    for (int lane = 0; lane < 8; lane++) {
        memcpy(result + lane, AIOCL_AT(lane), 4);
        aiocl_do_not_vectorise();
    }
#endif
}

#ifdef __AVX2__
/* Transposes two 4 x 4 matrices: one in the registers' lower halves, one in their upper halves. */
AIOCL_INLINE void aiocl_transpose(__m256 r[4]) {
    __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
    __m256 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
    r[0] = _mm256_shuffle_ps(a, b, 0x44), r[1] = _mm256_shuffle_ps(a, b, 0xEE);
    r[2] = _mm256_shuffle_ps(c, d, 0x44), r[3] = _mm256_shuffle_ps(c, d, 0xEE);
}
#endif

/* Reads 16 bytes for each lane, and takes the first `count` members, of `size` bytes each, from
 * them. Member k goes to the register members[k], whose lanes are filled from `at` on. */
AIOCL_INLINE void aiocl_read_members(char *const *members, int64_t at, int count, int size,
                                     const char *data, const int32_t *indices, int64_t scale) {
#ifdef __AVX2__
    __m256 r[4];
    for (int i = 0; i < 4; i++) {
        int lane = size == 4 ? i : i + (i & 2);
        r[i] = _mm256_loadu2_m128(AIOCL_AT(lane + 16 / size), AIOCL_AT(lane));
    }
    if (size == 4) aiocl_transpose(r);
    for (int k = 0; k < count && size == 4; k++) _mm256_storeu_ps((float *)members[k] + at, r[k]);
    for (int i = 0; i < 4 && size == 8; i += 2) {
        float *first = (float *)members[0] + 2 * at, *second = (float *)members[1] + 2 * at;
        _mm256_storeu_ps(first + 4 * i, _mm256_shuffle_ps(r[i], r[i + 1], 0x44));
        _mm256_storeu_ps(second + 4 * i, _mm256_shuffle_ps(r[i], r[i + 1], 0xEE));
    }
#else
    for (int lane = 0; lane < 8; lane++)
        for (int k = 0; k < count; k++)
            memcpy(members[k] + (at + lane) * size, (char *)AIOCL_AT(lane) + k * size, size);
#endif
}

/* The reverse of aiocl_read_members. It writes only the members' own bytes, not all 16. */
AIOCL_INLINE void aiocl_write_members(char *const *members, int64_t at, int count, int size,
                                      char *data, const int32_t *indices, int64_t scale) {
#ifdef __AVX2__
    __m256 r[4];
    for (int k = 0; k < 4 && size == 4; k++)
        r[k] = _mm256_loadu_ps((float *)members[k < count ? k : 0] + at);
    if (size == 4) aiocl_transpose(r);
    for (int i = 0; i < 4 && size == 8; i += 2) {
        __m256 first = _mm256_loadu_ps((float *)members[0] + 2 * at + 4 * i);
        __m256 second = _mm256_loadu_ps((float *)members[1] + 2 * at + 4 * i);
        r[i] = _mm256_shuffle_ps(first, second, 0x44);
        r[i + 1] = _mm256_shuffle_ps(first, second, 0xEE);
    }
#pragma GCC unroll 8
    for (int lane = 0; lane < 8; lane++) {
        __m256 pair = r[size == 4 ? lane % 4 : lane % 2 + lane / 4 * 2];
        __m128 half = lane & 16 / size ? _mm256_extractf128_ps(pair, 1) : _mm256_castps256_ps128(pair);
        float *place = AIOCL_AT(lane);
        if (count * size == 16) _mm_storeu_ps(place, half);
        else _mm_storel_pi((__m64 *)place, half);
        if (count == 3) _mm_store_ss(place + 2, _mm_movehl_ps(half, half));
    }
#else
    for (int lane = 0; lane < 8; lane++)
        for (int k = 0; k < count; k++)
            memcpy((char *)AIOCL_AT(lane) + k * size, members[k] + (at + lane) * size, size);
#endif
}
