// The math and geometric functions of half. Most call the float form, which is in another file, and
// round its result. That form's error is a small fraction of a half's last place.

#define WIDEN(x) CAST(float, x)

#define UNARY(name)              \
    BUILTIN floatn name(floatn); \
    BUILTIN gentype name(gentype x) { return CAST(T, name(WIDEN(x))); }
UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinpi) UNARY(cospi) UNARY(tanpi) UNARY(asinpi) UNARY(acospi) UNARY(atanpi)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(sqrt) UNARY(rsqrt) UNARY(cbrt) UNARY(erf) UNARY(erfc) UNARY(tgamma) UNARY(lgamma)
UNARY(ceil) UNARY(floor) UNARY(trunc) UNARY(rint) UNARY(round) UNARY(logb)

#define BINARY(name)                     \
    BUILTIN floatn name(floatn, floatn); \
    BUILTIN gentype name(gentype x, gentype y) { return CAST(T, name(WIDEN(x), WIDEN(y))); }
BINARY(atan2) BINARY(atan2pi) BINARY(powr) BINARY(fmod) BINARY(remainder)
BINARY(fdim) BINARY(fmin) BINARY(fmax) BINARY(minmag) BINARY(maxmag)

// Some results of these do not depend on a NaN, but the C library's do if it is a signalling one.
#define QUIET(x) (IS_NAN(WIDEN(x)) ? (floatn)NAN : WIDEN(x))
#define BINARY_OF_QUIET(name)            \
    BUILTIN floatn name(floatn, floatn); \
    BUILTIN gentype name(gentype x, gentype y) { return CAST(T, name(QUIET(x), QUIET(y))); }
BINARY_OF_QUIET(hypot) BINARY_OF_QUIET(pow)

#define WITH_INTEGER(name)             \
    BUILTIN floatn name(floatn, intn); \
    BUILTIN gentype name(gentype x, intn n) { return CAST(T, name(WIDEN(x), n)); }
WITH_INTEGER(ldexp) WITH_INTEGER(pown) WITH_INTEGER(rootn)

BUILTIN intn ilogb(floatn);
BUILTIN intn ilogb(gentype x) { return ilogb(WIDEN(x)); }

BUILTIN gentype fabs(gentype x) { return ABS(x); }
BUILTIN gentype copysign(gentype x, gentype y) { return COPYSIGN(x, y); }
BUILTIN gentype fma(gentype x, gentype y, gentype z) { return FMA(x, y, z); }
BUILTIN gentype mad(gentype x, gentype y, gentype z) { return x * y + z; }

#if N > 1
BUILTIN gentype fmin(gentype x, T y) { return fmin(x, (gentype)y); }
BUILTIN gentype fmax(gentype x, T y) { return fmax(x, (gentype)y); }
BUILTIN gentype ldexp(gentype x, int k) { return ldexp(x, (intn)k); }
#endif

#define GIVING_INTEGER(space, name)                      \
    BUILTIN floatn name(floatn, space intn *);           \
    BUILTIN gentype name(gentype x, space intn *second) { return CAST(T, name(WIDEN(x), second)); }
WRITABLE_SPACES(GIVING_INTEGER, frexp)
WRITABLE_SPACES(GIVING_INTEGER, lgamma_r)

// `finish` may adjust the first result, once it has been rounded.
#define GIVING_HALF(space, name, finish)                     \
    BUILTIN floatn name(floatn, private floatn *);           \
    BUILTIN gentype name(gentype x, space gentype *second) { \
        floatn wide;                                         \
        gentype first = CAST(T, name(WIDEN(x), &wide));      \
        *second = CAST(T, wide);                             \
        return finish(first);                                \
    }
#define BELOW_ONE(x) (x == 1 ? (gentype)0x1.ffcp-1h : x)
WRITABLE_SPACES(GIVING_HALF, fract, BELOW_ONE)
WRITABLE_SPACES(GIVING_HALF, modf, )
WRITABLE_SPACES(GIVING_HALF, sincos, )

#define REMQUO(space, ...)                                               \
    BUILTIN floatn remquo(floatn, floatn, space intn *);                 \
    BUILTIN gentype remquo(gentype x, gentype y, space intn *quotient) { \
        return CAST(T, remquo(WIDEN(x), WIDEN(y), quotient));            \
    }
WRITABLE_SPACES(REMQUO)

#if N <= 4
// The squares of halves neither overflow nor underflow in a float.
BUILTIN float dot(floatn, floatn);
BUILTIN float fast_length(floatn);
BUILTIN T dot(gentype p, gentype q) { return dot(WIDEN(p), WIDEN(q)); }
BUILTIN T length(gentype p) { return fast_length(WIDEN(p)); }
BUILTIN T distance(gentype p, gentype q) { return fast_length(WIDEN(p) - WIDEN(q)); }
UNARY(normalize)
#endif
#if N == 3 || N == 4
BINARY(cross)
#endif
