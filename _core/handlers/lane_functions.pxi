# The functions that the instruction table's expressions call. Each works on one lane's values, and
# most avoid branches so that the loop around them vectorises. None may trap, whatever its input,
# because inactive lanes are computed too and may hold anything.

from libc.math cimport (
    ceil, ceilf, copysign, copysignf, fabs, fabsf, floor, floorf, fma, fmaf, rint, rintf, sqrt,
    sqrtf, trunc, truncf,
)

cdef extern from * nogil:
    const bint HAS_FMA "AIOCL_HAS_FMA"
    # The largest numbers below 0.5. Adding 0.5 itself would make `round` take these up to 1.
    const f32 BELOW_HALF_f32 "0x1.fffffep-2f"
    const f64 BELOW_HALF_f64 "0x1.fffffffffffffp-2"
    ctypedef unsigned long long u128 "__uint128_t"
    ctypedef long long i128 "__int128_t"
    u32 swap_bytes_u32 "__builtin_bswap32"(u32)
    u64 swap_bytes_u64 "__builtin_bswap64"(u64)
    int popcount_u64 "__builtin_popcountll"(u64)
    int leading_zeros_nonzero "__builtin_clzll"(u64)

cdef union Word:
    u32 bits
    f32 real


cdef inline f32 multiply_add_f32(f32 a, f32 b, f32 c) noexcept nogil:
    return fmaf(a, b, c) if HAS_FMA else a * b + c


cdef inline f64 multiply_add_f64(f64 a, f64 b, f64 c) noexcept nogil:
    return fma(a, b, c) if HAS_FMA else a * b + c


# SSE2 and AVX2 convert only signed integers to and from floats. So the next three functions shift
# an unsigned value by 2 ** 31, into the signed range.
cdef inline f64 widen_u32(u32 a) noexcept nogil:
    return <f64><i32>(a ^ 0x80000000U) + 2147483648.0


cdef inline u32 unsigned_f32(f32 a) noexcept nogil:
    cdef u32 low = <i32>a, high = <i32>(a - <f32>2147483648.0)
    return high ^ 0x80000000U if a >= <f32>2147483648.0 else low


cdef inline u32 unsigned_f64(f64 a) noexcept nogil:
    return <u32><i32>(trunc(a) - 2147483648.0) ^ 0x80000000U if a > 0 else <u32><i32>a


# There is no SIMD division of integers. Dividing as doubles is precise enough to give every 32-bit
# quotient exactly.
cdef inline i32 quotient_i32(i32 a, i32 b) noexcept nogil:
    return <i32>(<f64>a / <f64>b)


cdef inline u32 quotient_u32(u32 a, u32 b) noexcept nogil:
    cdef u32 quotient = <i32>(widen_u32(a) / widen_u32(b))
    return a if b == 1 else quotient


cdef inline u64 quotient_u64(u64 a, u64 b) noexcept nogil:
    return a // b if b else 0


cdef inline i64 quotient_i64(i64 a, i64 b) noexcept nogil:
    if b == -1:
        return <i64>(-<u64>a)
    return a // b if b else 0


cdef inline u32 high_product_u32(u32 a, u32 b) noexcept nogil:
    return <u64>a * b >> 32


cdef inline i32 high_product_i32(i32 a, i32 b) noexcept nogil:
    return <i64>a * b >> 32


cdef inline u64 high_product_u64(u64 a, u64 b) noexcept nogil:
    return <u128>a * <u128>b >> 64


cdef inline i64 high_product_i64(i64 a, i64 b) noexcept nogil:
    return <i128>a * <i128>b >> 64


cdef inline u32 popcount_u32(u32 a) noexcept nogil:
    a -= a >> 1 & 0x55555555U
    a = (a & 0x33333333U) + (a >> 2 & 0x33333333U)
    a = (a + (a >> 4)) & 0x0F0F0F0FU
    a += a >> 8
    return (a + (a >> 16)) & 63


cdef inline u32 leading_zeros_u32(u32 a) noexcept nogil:
    # Convert to a float, whose exponent tells where the top bit is. The bit below the top one is
    # cleared first, so that the conversion cannot round up to the next power of two.
    cdef Word word
    word.real = <f32><i32>(a & ~(a >> 1))
    cdef i32 count = 158 - <i32>(word.bits >> 23)
    return 0 if count < 0 else (32 if count > 32 else count)


cdef inline u64 leading_zeros_u64(u64 a) noexcept nogil:
    return leading_zeros_nonzero(a) if a else 64


cdef inline f32 from_half(u32 a) noexcept nogil:
    cdef Word word, small
    cdef u32 size = a & 0x7FFF
    small.real = <f32><i32>size * <f32>5.9604644775390625e-08
    word.bits = (size << 13) + (0x70000000U if size >= 0x7C00 else 0x38000000U)
    word.bits = (small.bits if size < 0x400 else word.bits) | (a & 0x8000) << 16
    return word.real


cdef inline u32 to_half(f32 a) noexcept nogil:
    cdef Word word, small
    word.real = a
    cdef u32 size = word.bits & 0x7FFFFFFFU
    # Adding 0.5 leaves a denormal half, rounded to even, in the float's low bits.
    small.real = fabsf(a) + <f32>0.5
    cdef u32 half = (size - 0x38000000U + 0xFFF + (size >> 13 & 1)) >> 13
    half = small.bits - 0x3F000000U if size < 0x38800000U else half
    half = 0x7C00 if size >= 0x47800000U else half
    half = 0x7E00 | (size >> 13 & 0x3FF) if size > 0x7F800000U else half
    return half | (word.bits >> 16 & 0x8000)


cdef inline u32 bytes_to_bits(u32 a) noexcept nogil:
    """Fill byte n with bit n of `a`. The first product moves each bit to the start of its byte."""
    return ((a & 15) * 0x00204081U & 0x01010101U) * 255


cdef inline u32 bits_to_bytes(u32 a) noexcept nogil:
    """Set bit n if byte n of `a` is not 0."""
    cdef u32 tops = ((a & 0x7F7F7F7FU) + 0x7F7F7F7FU | a) & 0x80808080U
    return tops * 0x00204081U >> 28
