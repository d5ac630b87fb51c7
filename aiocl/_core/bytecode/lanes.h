/* The functions that the expressions in instructions.py call. None may trap, whatever its input,
 * because inactive lanes are computed too and may hold anything.
 *
 * The interpreter includes this once, for one lane, and its C compiler vectorises the loop around
 * each call. Native code includes it a second time, with vectors in place of the types. So the code
 * has no branches, and converts only with these macros, which the including file defines:
 *
 *     TO(type, x)   converts a number        AS(type, x)   keeps its bits
 */

/* C leaves a float that is too large for its integer undefined. These give what x86 does. */
LANE_FUNCTION i32 truncated_i32(f32 a) {
    return fabsf(a) < 0x1p31f ? TO(i32, a) : (i32)INT32_MIN;
}

LANE_FUNCTION i32 truncated_double_i32(f64 a) {
    return TO(i32, fabs(a) < 0x1p31 ? a : (f64)-0x1p31);
}

LANE_FUNCTION i64 truncated_i64(f64 a) { return TO(i64, fabs(a) < 0x1p63 ? a : (f64)-0x1p63); }

/* SSE2 and AVX2 convert only signed integers to and from floats. So the next four functions shift
 * an unsigned value into the signed range. */
LANE_FUNCTION f64 widen_u32(u32 a) { return TO(f64, AS(i32, a ^ 0x80000000u)) + 0x1p31; }

LANE_FUNCTION u32 truncated_u32(f32 a) {
    u32 low = AS(u32, truncated_i32(a)), high = AS(u32, truncated_i32(a - 0x1p31f));
    return a >= 0x1p31f ? high ^ 0x80000000u : low;
}

LANE_FUNCTION u32 truncated_double_u32(f64 a) {
    u32 bit = TO(u32, a >= 0x1p31) << 31;
    return AS(u32, truncated_double_i32(a >= 0x1p31 ? a - 0x1p31 : a)) ^ bit;
}

LANE_FUNCTION u64 truncated_u64(f64 a) {
    u64 bit = TO(u64, a >= 0x1p63) << 63;
    return AS(u64, truncated_i64(a >= 0x1p63 ? a - 0x1p63 : a)) ^ bit;
}

/* A divisor of 0 counts as 1. There is no SIMD division of integers, but dividing as doubles is
 * precise enough to give every 32-bit quotient exactly. */
LANE_FUNCTION i32 quotient_i32(i32 a, i32 b) {
    i32 divisor = (b == 0) | (b == -1) ? (i32)1 : b;
    i32 quotient = IS_QUICK_DIVISOR(b) ? a / divisor : TO(i32, TO(f64, a) / TO(f64, divisor));
    return b == -1 ? AS(i32, -AS(u32, a)) : quotient;
}

LANE_FUNCTION u32 quotient_u32(u32 a, u32 b) {
    u32 divisor = b < 2 ? (u32)2 : b;
    u32 quotient = IS_QUICK_DIVISOR(b) ? a / divisor
                                       : AS(u32, TO(i32, widen_u32(a) / widen_u32(divisor)));
    return b < 2 ? a : quotient;
}

LANE_FUNCTION i64 quotient_i64(i64 a, i64 b) {
    return b == -1 ? AS(i64, -AS(u64, a)) : a / ((b == 0) | (b == -1) ? (i64)1 : b);
}

LANE_FUNCTION u64 quotient_u64(u64 a, u64 b) { return a / (b == 0 ? (u64)1 : b); }

LANE_FUNCTION u32 high_product_u32(u32 a, u32 b) { return TO(u32, TO(u64, a) * TO(u64, b) >> 32); }
LANE_FUNCTION i32 high_product_i32(i32 a, i32 b) { return TO(i32, TO(i64, a) * TO(i64, b) >> 32); }

LANE_FUNCTION u64 high_product_u64(u64 a, u64 b) {
    return TO(u64, TO(u128, a) * TO(u128, b) >> 64);
}

LANE_FUNCTION i64 high_product_i64(i64 a, i64 b) {
    return TO(i64, TO(i128, a) * TO(i128, b) >> 64);
}

LANE_FUNCTION u32 swap_bytes_u32(u32 a) {
    return a << 24 | (a & 0xFF00) << 8 | (a >> 8 & 0xFF00) | a >> 24;
}

LANE_FUNCTION u64 swap_bytes_u64(u64 a) {
    return TO(u64, swap_bytes_u32(TO(u32, a))) << 32 | TO(u64, swap_bytes_u32(TO(u32, a >> 32)));
}

#ifndef HAS_COUNTS_OF_BITS
LANE_FUNCTION u32 popcount_u32(u32 a) {
    a -= a >> 1 & 0x55555555u;
    a = (a & 0x33333333u) + (a >> 2 & 0x33333333u);
    a = (a + (a >> 4)) & 0x0F0F0F0Fu;
    a += a >> 8;
    return (a + (a >> 16)) & 63;
}

/* The exponent of a float tells where the top bit is. The bit below that one is cleared first, so
 * that the conversion cannot round up to the next power of two. */
LANE_FUNCTION u32 leading_zeros_u32(u32 a) {
    i32 count = 158 - AS(i32, AS(u32, TO(f32, AS(i32, a & ~(a >> 1)))) >> 23);
    return count < 0 ? 0 : count > 32 ? 32 : count;
}

LANE_FUNCTION u64 popcount_u64(u64 a) { return __builtin_popcountll(a); }
LANE_FUNCTION u64 leading_zeros_u64(u64 a) { return a ? __builtin_clzll(a) : 64; }
#endif

#ifdef HAS_HALVES
LANE_FUNCTION f32 from_half(u32 a) { return TO(f32, AS(f16, TO(u16, a))); }
LANE_FUNCTION u32 to_half(f32 a) { return TO(u32, AS(u16, TO(f16, a))); }
#else
LANE_FUNCTION f32 from_half(u32 a) {
    u32 size = a & 0x7FFF, small = AS(u32, TO(f32, AS(i32, size)) * 0x1p-24f);
    u32 normal = (size << 13) + (size >= 0x7C00 ? (u32)0x70000000 : (u32)0x38000000);
    return AS(f32, (size < 0x400 ? small : normal) | (a & 0x8000) << 16);
}

LANE_FUNCTION u32 to_half(f32 a) {
    u32 size = AS(u32, a) & 0x7FFFFFFF, half = (size - 0x38000000 + 0xFFF + (size >> 13 & 1)) >> 13;
    /* Adding 0.5 leaves a denormal half, rounded to even, in the float's low bits. */
    half = size < 0x38800000 ? AS(u32, fabsf(a) + 0.5f) - 0x3F000000 : half;
    half = size >= 0x47800000 ? (u32)0x7C00 : half;
    half = size > 0x7F800000 ? 0x7E00 | (size >> 13 & 0x3FF) : half;
    return half | (AS(u32, a) >> 16 & 0x8000);
}
#endif

/* Fills byte n with bit n of `a`. The first product moves each bit to the start of its byte. */
LANE_FUNCTION u32 bytes_to_bits(u32 a) { return ((a & 15) * 0x00204081u & 0x01010101u) * 255; }

/* Sets bit n if byte n of `a` is not 0. */
LANE_FUNCTION u32 bits_to_bytes(u32 a) {
    u32 tops = (((a & 0x7F7F7F7Fu) + 0x7F7F7F7Fu) | a) & 0x80808080u;
    return tops * 0x00204081u >> 28;
}
