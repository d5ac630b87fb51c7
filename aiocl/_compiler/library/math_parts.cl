// Math functions that take a number apart, or put one together.

// floor(log2(|x|)) for a finite x other than zero.
HELPER igentype exponent_of(gentype x) {
    igentype tiny = ABS(x) < SMALLEST_NORMAL;
    igentype field = AS(I, ABS(tiny ? x * 0x1p64f : x)) >> FRACTION_BITS;
    return field - (tiny ? (igentype)(EXPONENT_BIAS + 64) : (igentype)EXPONENT_BIAS);
}

BUILTIN intn ilogb(gentype x) {
    igentype exponent = IS_FINITE(x) ? exponent_of(x) : (igentype)INT_MAX;
    return CAST(int, x == 0 ? (igentype)FP_ILOGB0 : exponent);
}

BUILTIN gentype logb(gentype x) {
    gentype exponent = CAST(T, CAST(int, exponent_of(x)));
    return x == 0 ? (gentype)-INFINITY : IS_FINITE(x) ? exponent : x * x;
}

#define POWER_OF_TWO(k) AS(double, CAST(long, (k) + 1023) << 52)

BUILTIN gentype ldexp(gentype x, intn k) {
#if BITS == 32
    return CAST(float, CAST(double, x) * POWER_OF_TWO(CLAMP(k, -300, 300)));
#else
    // A step down stops 53 bits short of the denormals, so that only the last product rounds.
#pragma unroll
    for (int i = 0; i < 2; i++) {
        intn step = k > 1023 ? (intn)1023 : k < -1022 ? (intn)(53 - 1022) : (intn)0;
        x *= POWER_OF_TWO(step);
        k -= step;
    }
    return x * POWER_OF_TWO(CLAMP(k, -1022, 1023));
#endif
}

#if N > 1
BUILTIN gentype ldexp(gentype x, int k) { return ldexp(x, (intn)k); }
#endif

BUILTIN gentype frexp(gentype x, private intn *exponent) {
    igentype ordinary = IS_FINITE(x) & (x != 0);
    gentype normal = ABS(x) < SMALLEST_NORMAL ? x * 0x1p64f : x;
    igentype fraction = (AS(I, normal) & ~AS(I, (gentype)INFINITY)) | AS(I, (gentype)0.5f);
    *exponent = CAST(int, ordinary ? exponent_of(x) + 1 : (igentype)0);
    return ordinary ? AS(T, fraction) : x;
}

BUILTIN gentype modf(gentype x, private gentype *whole) {
    *whole = TRUNC(x);
    return COPYSIGN(IS_INFINITE(x) ? (gentype)0 : x - TRUNC(x), x);
}

BUILTIN gentype fract(gentype x, private gentype *whole) {
    const T below_one = BITS == 32 ? 0x1.fffffep-1 : 0x1.fffffffffffffp-1;
    gentype part = x - FLOOR(x);
    *whole = FLOOR(x);
    part = part > below_one ? (gentype)below_one : part;
    return x == 0 || IS_INFINITE(x) ? COPYSIGN(0, x) : part;
}

#define THROUGH_PRIVATE(space, name, type)            \
    BUILTIN gentype name(gentype x, space type *out) { \
        type second;                                  \
        gentype first = name(x, &second);             \
        *out = second;                                \
        return first;                                 \
    }
#define OTHER_SPACES(name, type)        \
    THROUGH_PRIVATE(global, name, type) \
    THROUGH_PRIVATE(local, name, type)  \
    THROUGH_PRIVATE(generic, name, type)
OTHER_SPACES(frexp, intn)
OTHER_SPACES(modf, gentype)
OTHER_SPACES(fract, gentype)
