// Trigonometry in half turns. The work is done in double, which leaves floats correctly rounded
// in nearly every case.

#define IN_HALF_TURNS(name)                                        \
    BUILTIN gentype name##pi(gentype x) {                          \
        doublen wide = CAST(double, x);                            \
        return CAST(T, MAP(double, __aiocl_##name##_f64, wide) / M_PI); \
    }
IN_HALF_TURNS(asin)
IN_HALF_TURNS(acos)
IN_HALF_TURNS(atan)

BUILTIN gentype atan2pi(gentype y, gentype x) {
    doublen wide_y = CAST(double, y), wide_x = CAST(double, x);
    return CAST(T, MAP2(double, __aiocl_atan2_f64, wide_y, wide_x) / M_PI);
}

// Defined with the floats, and used by the doubles too.
#if BITS == 32
// sin(pi * x) for |x| <= 1/2, by its Taylor series: the sin primitive, given a rounded angle, would
// pass the limit. The first term is split so that its rounding does not count in full.
HELPER doublen reduced_sinpi(doublen x) {
    doublen square = x * x, sum = 5.392664662608129e-10;
    sum = sum * square - 2.2948428997269873e-08;
    sum = sum * square + 7.952054001475513e-07;
    sum = sum * square - 2.1915353447830217e-05;
    sum = sum * square + 0.00046630280576761255;
    sum = sum * square - 0.0073704309457143504;
    sum = sum * square + 0.08214588661112823;
    sum = sum * square - 0.5992645293207921;
    sum = sum * square + 2.5501640398773455;
    sum = sum * square - 5.16771278004997;
    sum = sum * square + 1.1415926535897933;
    return ABS(x) == 0.5 ? 2 * x : sum * x + 2 * x;
}

// The distance from x to the nearest whole number is exact, so these reduce without error.
HELPER doublen wide_sinpi(doublen x) {
    doublen whole = RINT(x), rest = x - whole, sine = reduced_sinpi(rest);
    return rest == 0 ? COPYSIGN(0, x) : IS_ODD(whole) ? -sine : sine;
}

HELPER doublen wide_cospi(doublen x) {
    doublen whole = RINT(x), cosine = reduced_sinpi(0.5 - ABS(x - whole));
    return IS_ODD(whole) ? 0 - cosine : cosine;
}
#endif

BUILTIN gentype sinpi(gentype x) { return CAST(T, wide_sinpi(CAST(double, x))); }
BUILTIN gentype cospi(gentype x) { return CAST(T, wide_cospi(CAST(double, x))); }

BUILTIN gentype tanpi(gentype x) {
    return CAST(T, wide_sinpi(CAST(double, x)) / wide_cospi(CAST(double, x)));
}
