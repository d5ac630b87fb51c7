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

// sin(pi * x) for |x| <= 1/2.
HELPER gentype reduced_sinpi(gentype x) {
    doublen angle = CAST(double, x) * M_PI;
    return CAST(T, MAP(double, __aiocl_sin_f64, angle));
}

// The distance from x to the nearest whole number is exact, so these reduce without error.
BUILTIN gentype sinpi(gentype x) {
    gentype whole = RINT(x), rest = x - whole, sine = reduced_sinpi(rest);
    return rest == 0 ? COPYSIGN(0, x) : IS_ODD(whole) ? -sine : sine;
}

BUILTIN gentype cospi(gentype x) {
    gentype whole = RINT(x), cosine = reduced_sinpi(0.5f - ABS(x - whole));
    return IS_ODD(whole) ? 0 - cosine : cosine;
}

BUILTIN gentype tanpi(gentype x) {
    gentype whole = RINT(x), rest = x - whole;
    // Near the pole, the angle's rounding would swamp the result: measure from the pole instead.
    doublen turns = CAST(double, ABS(rest)), angle = MIN(turns, 0.5 - turns) * M_PI;
    doublen tangent = MAP(double, __aiocl_tan_f64, angle);
    gentype magnitude = CAST(T, turns > 0.25 ? 1 / tangent : tangent);
    return COPYSIGN(magnitude, rest != 0 ? rest : IS_ODD(whole) ? -x : x);
}
