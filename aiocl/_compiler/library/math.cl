// Math functions that are one instruction or a few, and the native_ and half_ forms.

#define UNARY(name) BUILTIN gentype name(gentype x) { return MAP(T, PRIMITIVE(name), x); }
#define BINARY(name) \
    BUILTIN gentype name(gentype x, gentype y) { return MAP2(T, PRIMITIVE(name), x, y); }
UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log2) UNARY(log10) UNARY(rsqrt)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma)
BINARY(atan2)
BINARY(hypot)
BINARY(fmod)
BINARY(remainder)

// The primitives come from libmvec, which allows itself 4 ULP. These miss OpenCL's tighter limits
// there (float log 3.9, float log1p 2.1, double exp 3.1, float cbrt 2.9), so they go another way.
#if BITS == 32
UNARY(exp)
BUILTIN gentype log(gentype x) { return log2(x) * M_LN2_F; }

BUILTIN gentype log1p(gentype x) {
    doublen wide = CAST(double, x);
    return CAST(float, MAP(double, __aiocl_log1p_f64, wide));
}
#else
UNARY(log)
UNARY(log1p)

BUILTIN gentype exp(gentype x) {
    // Erring towards zero keeps the power of ten from overflowing before exp does.
    gentype decades = x * (M_LOG10E * (1 - 0x1p-51));
    const T ln10_rest = -2.1707562233822494e-16;
    gentype lost = FMA(decades, (gentype)-M_LN10, x) - decades * ln10_rest;
    return exp10(decades) * MAX(1 + lost, (gentype)0.5);
}
#endif

BUILTIN gentype cbrt(gentype x) {
    gentype root = MAP(T, PRIMITIVE(cbrt), x);
    gentype refined = root + (x / (root * root) - root) * (T)(1.0 / 3);
    return IS_NAN(refined) ? root : refined;
}

BUILTIN gentype fabs(gentype x) { return ABS(x); }
BUILTIN gentype sqrt(gentype x) { return SQRT(x); }
BUILTIN gentype ceil(gentype x) { return CEIL(x); }
BUILTIN gentype floor(gentype x) { return FLOOR(x); }
BUILTIN gentype trunc(gentype x) { return TRUNC(x); }
BUILTIN gentype rint(gentype x) { return RINT(x); }
BUILTIN gentype round(gentype x) { return __builtin_elementwise_round(x); }
BUILTIN gentype copysign(gentype x, gentype y) { return COPYSIGN(x, y); }
BUILTIN gentype fma(gentype x, gentype y, gentype z) { return FMA(x, y, z); }
BUILTIN gentype mad(gentype x, gentype y, gentype z) { return x * y + z; }
BUILTIN gentype fdim(gentype x, gentype y) { return x <= y ? (gentype)0 : x - y; }

BUILTIN gentype fmin(gentype x, gentype y) { return MIN(x, y); }
BUILTIN gentype fmax(gentype x, gentype y) { return MAX(x, y); }
#if N > 1
BUILTIN gentype fmin(gentype x, T y) { return MIN(x, (gentype)y); }
BUILTIN gentype fmax(gentype x, T y) { return MAX(x, (gentype)y); }
#endif

BUILTIN gentype minmag(gentype x, gentype y) {
    return ABS(x) < ABS(y) ? x : ABS(y) < ABS(x) ? y : MIN(x, y);
}

BUILTIN gentype maxmag(gentype x, gentype y) {
    return ABS(x) > ABS(y) ? x : ABS(y) > ABS(x) ? y : MAX(x, y);
}

// Exponents are mostly literals, and then the optimiser keeps only the side that is chosen.
BUILTIN gentype pow(gentype x, gentype y) {
    gentype power = MAP2(T, PRIMITIVE(pow), x, y);
    return y == 2 ? x * x : power;
}

// A float cannot hold every int, so these two work in double.
BUILTIN gentype pown(gentype x, intn n) {
    doublen base = CAST(double, x), exponent = CAST(double, n);
    gentype power = CAST(T, MAP2(double, __aiocl_pow_f64, base, exponent));
    gentype square = x * x;
    power = CAST(I, n) == 3 ? square * x : power;
    return CAST(I, n) == 2 ? square : power;
}

BUILTIN gentype rootn(gentype x, intn n) {
    doublen base = CAST(double, ABS(x)), degree = CAST(double, n), exponent = 1 / degree;
    doublen root = MAP2(double, __aiocl_pow_f64, base, exponent);
#if BITS == 64
    // What rounding took from 1 / n is magnified by log(x): put it back.
    doublen lost = FMA(-exponent, degree, (doublen)1) * exponent;
    root *= 1 + lost * CLAMP(log(base), -1000, 1000);
#endif
    gentype magnitude = CAST(T, root);
    igentype odd = (CAST(I, n) & 1) != 0;
    igentype undefined = (CAST(I, n) == 0) | (!odd & (x < 0));
    return undefined ? (gentype)NAN : odd ? COPYSIGN(magnitude, x) : magnitude;
}

// exp(y * log(x)): undefined wherever that product is, unlike pow.
BUILTIN gentype powr(gentype x, gentype y) {
    gentype power = pow(ABS(x), y);
    igentype zero_times_infinity =
        ((y == 0) & ((x == 0) | (x == INFINITY))) | ((x == 1) & IS_INFINITE(y));
    return !(x >= 0) | IS_NAN(y) | zero_times_infinity ? (gentype)NAN : power;
}

#define WITH_POINTER(space, ...)                               \
    BUILTIN gentype sincos(gentype x, space gentype *cosine) { \
        *cosine = cos(x);                                      \
        return sin(x);                                         \
    }                                                          \
    BUILTIN gentype lgamma_r(gentype x, space intn *sign) {    \
        *sign = CAST(int, gamma_sign(x));                      \
        return lgamma(x);                                      \
    }                                                          \
    BUILTIN gentype remquo(gentype x, gentype y, space intn *quotient) { \
        *quotient = low_quotient(x, y);                        \
        return remainder(x, y);                                \
    }

HELPER igentype gamma_sign(gentype x) {
    gentype whole = FLOOR(x);
    igentype between_poles = IS_ODD(whole) ? (igentype)-1 : (igentype)1;
    return !(x <= 0) ? (igentype)1 : x == whole ? (igentype)0 : between_poles;
}

// The low seven bits of x / y rounded to nearest, with its sign.
HELPER intn low_quotient(gentype x, gentype y) {
    gentype divisor = ABS(y), reduced = fmod(ABS(x), 128 * divisor);
    gentype count = RINT(reduced / divisor - remainder(reduced, divisor) / divisor);
    igentype low = CAST(I, IS_NAN(count) ? (gentype)0 : count) & 127;
    return CAST(int, (AS(I, x) ^ AS(I, y)) < 0 ? -low : low);
}

WRITABLE_SPACES(WITH_POINTER)

#if BITS == 32
// Nothing is faster than the full-precision functions.
#define SAME_AS(name)                                            \
    BUILTIN gentype native_##name(gentype x) { return name(x); } \
    BUILTIN gentype half_##name(gentype x) { return name(x); }
SAME_AS(cos) SAME_AS(sin) SAME_AS(tan) SAME_AS(sqrt) SAME_AS(rsqrt)
SAME_AS(exp) SAME_AS(exp2) SAME_AS(exp10) SAME_AS(log) SAME_AS(log2) SAME_AS(log10)

BUILTIN gentype native_recip(gentype x) { return 1 / x; }
BUILTIN gentype half_recip(gentype x) { return 1 / x; }
BUILTIN gentype native_divide(gentype x, gentype y) { return x / y; }
BUILTIN gentype half_divide(gentype x, gentype y) { return x / y; }
BUILTIN gentype native_powr(gentype x, gentype y) { return pow(x, y); }
BUILTIN gentype half_powr(gentype x, gentype y) { return powr(x, y); }
#endif
