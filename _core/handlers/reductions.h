/* Reduces clusters of lanes with an operation that is given as a function of two values.
 *
 * Compilers do not vectorise this by themselves. So the totals are kept in a vector of 8, and once
 * the operation is inlined, each loop over that vector becomes a SIMD instruction or a few. */
#pragma once
#include <stdint.h>

#define AIOCL_FOLD(first, second)                                                            \
    do {                                                                                     \
        run_type a = first, b = second;                                                      \
        _Pragma("GCC unroll 1") for (int j = 0; j < 8; j++) totals[j] = combine(a[j], b[j]); \
    } while (0)
#define AIOCL_PICK(a, b, c, d, e, f, g, h)                  \
    ((run_type){totals[a], totals[b], totals[c], totals[d], \
                totals[e], totals[f], totals[g], totals[h]})

/* Gives each of `count` lanes the total of its cluster, whose `size` is 1, 2, 4 or a multiple of 8.
 * All lanes of a cluster combine the same values in the same order, so they get the same bits. */
#define AIOCL_DEFINE_REDUCTION(name, type)                                                         \
    static inline __attribute__((always_inline)) void name(                                        \
        type *result, const type *values, int64_t count, int64_t size, type combine(type, type)) { \
        typedef type run_type __attribute__((vector_size(8 * sizeof(type)), aligned(4)));          \
        int64_t runs = (size + 7) / 8;                                                             \
        for (int64_t start = 0; start < count; start += 8 * runs) {                                \
            const run_type *from = (const run_type *)(values + start);                             \
            run_type totals = from[0];                                                             \
            for (int64_t run = 1; run < runs; run++) AIOCL_FOLD(totals, from[run]);                \
            if (size > 4)                                                                          \
                AIOCL_FOLD(AIOCL_PICK(0, 1, 2, 3, 0, 1, 2, 3), AIOCL_PICK(4, 5, 6, 7, 4, 5, 6, 7)); \
            if (size > 2)                                                                          \
                AIOCL_FOLD(AIOCL_PICK(0, 1, 0, 1, 4, 5, 4, 5), AIOCL_PICK(2, 3, 2, 3, 6, 7, 6, 7)); \
            if (size > 1)                                                                          \
                AIOCL_FOLD(AIOCL_PICK(0, 0, 2, 2, 4, 4, 6, 6), AIOCL_PICK(1, 1, 3, 3, 5, 5, 7, 7)); \
            for (int64_t run = 0; run < runs; run++) ((run_type *)(result + start))[run] = totals; \
        }                                                                                          \
    }

AIOCL_DEFINE_REDUCTION(aiocl_reduce_u32, uint32_t)
AIOCL_DEFINE_REDUCTION(aiocl_reduce_i32, int32_t)
AIOCL_DEFINE_REDUCTION(aiocl_reduce_f32, float)
AIOCL_DEFINE_REDUCTION(aiocl_reduce_u64, uint64_t)
AIOCL_DEFINE_REDUCTION(aiocl_reduce_i64, int64_t)
AIOCL_DEFINE_REDUCTION(aiocl_reduce_f64, double)
