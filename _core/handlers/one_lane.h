/* Has aiocl/_core/bytecode/lanes.h define its functions for one lane. */
#pragma once
#include <math.h>
#include <stdint.h>

typedef uint32_t u32;
typedef uint64_t u64;
typedef __uint128_t u128;
typedef int32_t i32;
typedef int64_t i64;
typedef __int128_t i128;
typedef float f32;
typedef double f64;

#define LANE_FUNCTION static inline __attribute__((always_inline))
#define TO(type, x) ((type)(x))
#define AS(type, x) (((union { __typeof__(x) given; type wanted; }){.given = (x)}).wanted)
#define TRUTH(test) (test)
#define IS_QUICK_DIVISOR(b) 0

#ifdef __FP_FAST_FMAF
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#include "lanes.h"
