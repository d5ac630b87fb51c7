// 128-bit integer arithmetic on (low, high) pairs. Programs reach it only through long_long.py.
#define WIDE(name) __aiocl_i128_##name

static inline bool is_negative(ulong2 a) { return (long)a.y < 0; }

ulong2 WIDE(zext)(ulong a) { return (ulong2)(a, 0); }
ulong2 WIDE(sext)(long a) { return (ulong2)(a, a >> 63); }
ulong2 WIDE(add)(ulong2 a, ulong2 b) { return (ulong2)(a.x + b.x, a.y + b.y + (a.x + b.x < a.x)); }
ulong2 WIDE(sub)(ulong2 a, ulong2 b) { return (ulong2)(a.x - b.x, a.y - b.y - (a.x < b.x)); }

ulong2 WIDE(mul)(ulong2 a, ulong2 b) {
    return (ulong2)(a.x * b.x, __aiocl_mul_hi_u64(a.x, b.x) + a.x * b.y + a.y * b.x);
}

// OpenCL C takes a shift count modulo the width, so `x << n` below shifts by n % 64.
ulong2 WIDE(shl)(ulong2 a, ulong2 count) {
    ulong n = count.x, low = a.x << n;
    return n & 64 ? (ulong2)(0, low) : (ulong2)(low, a.y << n | a.x >> 1 >> ~n);
}

ulong2 WIDE(lshr)(ulong2 a, ulong2 count) {
    ulong n = count.x, high = a.y >> n;
    return n & 64 ? (ulong2)(high, 0) : (ulong2)(a.x >> n | a.y << 1 << ~n, high);
}

ulong2 WIDE(ashr)(ulong2 a, ulong2 count) {
    ulong sign = (long)a.y >> 63;
    return WIDE(lshr)(a ^ sign, count) ^ sign;
}

int WIDE(ucmp)(ulong2 a, ulong2 b) {
    return a.y == b.y ? (a.x > b.x) - (a.x < b.x) : (a.y > b.y) - (a.y < b.y);
}

int WIDE(scmp)(ulong2 a, ulong2 b) {
    ulong2 sign = (ulong2)(0, 1UL << 63);
    return WIDE(ucmp)(a ^ sign, b ^ sign);
}

static inline ulong2 negated_if(bool negate, ulong2 a) { return negate ? WIDE(sub)(0, a) : a; }
static inline ulong2 magnitude(ulong2 a) { return negated_if(is_negative(a), a); }

// The quotient, then the remainder.
static inline ulong4 divide(ulong2 a, ulong2 b) {
    b.x |= (b.x | b.y) == 0;
    if ((a.y | b.y) == 0) return (ulong4)(a.x / b.x, 0, a.x % b.x, 0);
    ulong2 rest = 0, one = WIDE(zext)(1);
    for (int bit = 0; bit < 128; bit++) {
        rest = WIDE(shl)(rest, one) | WIDE(zext)(a.y >> 63);
        bool fits = WIDE(ucmp)(rest, b) >= 0;
        rest = fits ? WIDE(sub)(rest, b) : rest;
        a = WIDE(shl)(a, one) | WIDE(zext)(fits);
    }
    return (ulong4)(a, rest);
}

ulong2 WIDE(udiv)(ulong2 a, ulong2 b) { return divide(a, b).lo; }
ulong2 WIDE(urem)(ulong2 a, ulong2 b) { return divide(a, b).hi; }

ulong2 WIDE(sdiv)(ulong2 a, ulong2 b) {
    return negated_if(is_negative(a ^ b), divide(magnitude(a), magnitude(b)).lo);
}

ulong2 WIDE(srem)(ulong2 a, ulong2 b) {
    return negated_if(is_negative(a), divide(magnitude(a), magnitude(b)).hi);
}

// To a float: keep the top 64 bits, with the last one set if any was dropped, to round only once.
#define FLOAT_CONVERSIONS(T)                                                  \
    T WIDE(uitofp_##T)(ulong2 a) {                                            \
        ulong2 excess = WIDE(zext)(64 - __builtin_clzg(a.y, 64));             \
        ulong2 top = WIDE(lshr)(a, excess);                                   \
        ulong inexact = WIDE(ucmp)(WIDE(shl)(top, excess), a) != 0;           \
        return (T)(top.x | inexact) * (T)as_double((excess.x + 1023) << 52);  \
    }                                                                         \
    T WIDE(sitofp_##T)(ulong2 a) {                                            \
        T size = WIDE(uitofp_##T)(magnitude(a));                              \
        return is_negative(a) ? -size : size;                                 \
    }                                                                         \
    ulong2 WIDE(fptoui_##T)(T x) {                                            \
        ulong high = (double)x * 0x1p-64;                                     \
        return (ulong2)((ulong)((double)x - high * 0x1p64), high);            \
    }                                                                         \
    ulong2 WIDE(fptosi_##T)(T x) { return negated_if(x < 0, WIDE(fptoui_##T)(x < 0 ? -x : x)); }
FLOAT_CONVERSIONS(half)
FLOAT_CONVERSIONS(float)
FLOAT_CONVERSIONS(double)
