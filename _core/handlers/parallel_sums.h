/* Advances 8 running totals of floats together, for folds.pyx.tp. The additions to one total must
 * stay in order, so each has to wait for the one before. Different totals are independent, and can
 * share a SIMD register. */
#pragma once
#include "gathers.h"

#if defined(__AVX2__) && defined(__FMA__)
#define AIOCL_HAS_PARALLEL_SUMS 1

/* totals[j] += x[i] * y[i] for counts[j] values of i from starts[j] on, in order; y may be NULL
   for a plain sum. It reads up to `longest` + 3 values from each start. In place of those beyond
   counts[j] it adds -0, which changes no total. */
#define AIOCL_PARALLEL_SUMS(name, real, whole, vector, suffix)                                    \
    AIOCL_INLINE void name(real *totals, const real *x, const real *y, const int32_t *starts,     \
                           const whole *counts, int longest) {                                    \
        enum { SIZE = sizeof(real), STEPS = 16 / SIZE, PARTS = SIZE / 4 };                        \
        typedef whole wholes __attribute__((vector_size(32)));                                    \
        vector sums[PARTS], xs[STEPS][PARTS], ys[STEPS][PARTS], zero = {0};                       \
        wholes left[PARTS];                                                                       \
        char *x_rows[STEPS], *y_rows[STEPS];                                                      \
        memcpy(sums, totals, sizeof(sums));                                                       \
        memcpy(left, counts, sizeof(left));                                                       \
        for (int k = 0; k < STEPS; k++) x_rows[k] = (char *)xs[k], y_rows[k] = (char *)ys[k];     \
        for (int turn = 0; turn < longest; turn += STEPS) {                                       \
            aiocl_read_members(x_rows, 0, STEPS, SIZE, (char *)(x + turn), starts, SIZE);         \
            if (y) aiocl_read_members(y_rows, 0, STEPS, SIZE, (char *)(y + turn), starts, SIZE);  \
            for (int part = 0; part < PARTS; part++) {                                            \
                for (int k = 0; k < STEPS; k++) {                                                 \
                    vector goes_on = (vector)(left[part] > k);                                    \
                    vector a = _mm256_blendv_##suffix(-zero, xs[k][part], goes_on);               \
                    vector b = zero + 1;                                                          \
                    if (y) b = _mm256_and_##suffix(ys[k][part], goes_on);                         \
                    sums[part] = _mm256_fmadd_##suffix(a, b, sums[part]);                         \
                }                                                                                 \
                left[part] -= STEPS;                                                              \
            }                                                                                     \
        }                                                                                         \
        memcpy(totals, sums, sizeof(sums));                                                       \
    }
AIOCL_PARALLEL_SUMS(aiocl_parallel_sums32, float, int32_t, __m256, ps)
AIOCL_PARALLEL_SUMS(aiocl_parallel_sums64, double, int64_t, __m256d, pd)
#else
#define AIOCL_HAS_PARALLEL_SUMS 0
#define aiocl_parallel_sums32(...) (void)0
#define aiocl_parallel_sums64(...) (void)0
#endif
