// The common functions, for floating-point types.

#define EXTREME(choose) UNLESS(IS_NAN(x) | IS_NAN(y), MIN_MAX, T, choose(x, y))

BUILTIN gentype min(gentype x, gentype y) { return EXTREME(MIN); }
BUILTIN gentype max(gentype x, gentype y) { return EXTREME(MAX); }
BUILTIN gentype degrees(gentype x) { return x * (T)57.295779513082320877; }
BUILTIN gentype radians(gentype x) { return x * (T)0.017453292519943295769; }
BUILTIN gentype step(gentype edge, gentype x) { return x < edge ? (gentype)0 : (gentype)1; }

BUILTIN gentype clamp(gentype x, gentype low, gentype high) {
    return UNLESS(low > high, CLAMP_LIMITS, T, MIN(MAX(x, low), high));
}

BUILTIN gentype mix(gentype x, gentype y, gentype a) {
    return UNLESS((a < 0) | (a > 1), MIX, T, x + (y - x) * a);
}

BUILTIN gentype smoothstep(gentype edge0, gentype edge1, gentype x) {
    gentype t = CLAMP((x - edge0) / (edge1 - edge0), 0, 1);
    return UNLESS(!(edge0 < edge1) | IS_NAN(x), SMOOTHSTEP, T, t * t * (3 - 2 * t));
}

BUILTIN gentype sign(gentype x) { return IS_NAN(x) ? (gentype)0 : x == 0 ? x : COPYSIGN(1, x); }

#if N > 1
BUILTIN gentype min(gentype x, T y) { return min(x, (gentype)y); }
BUILTIN gentype max(gentype x, T y) { return max(x, (gentype)y); }
BUILTIN gentype clamp(gentype x, T low, T high) { return clamp(x, (gentype)low, (gentype)high); }
BUILTIN gentype mix(gentype x, gentype y, T a) { return mix(x, y, (gentype)a); }
BUILTIN gentype step(T edge, gentype x) { return step((gentype)edge, x); }

BUILTIN gentype smoothstep(T edge0, T edge1, gentype x) {
    return smoothstep((gentype)edge0, (gentype)edge1, x);
}
#endif
