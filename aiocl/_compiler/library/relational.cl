// Relational functions. As with the operators, true is 1 for scalars and -1 for vectors.

#if IS_FLOAT
#if N == 1
#define truth int
#else
#define truth igentype
#endif
BUILTIN truth isequal(gentype x, gentype y) { return x == y; }
BUILTIN truth isnotequal(gentype x, gentype y) { return x != y; }
BUILTIN truth isgreater(gentype x, gentype y) { return x > y; }
BUILTIN truth isgreaterequal(gentype x, gentype y) { return x >= y; }
BUILTIN truth isless(gentype x, gentype y) { return x < y; }
BUILTIN truth islessequal(gentype x, gentype y) { return x <= y; }
BUILTIN truth islessgreater(gentype x, gentype y) { return (x < y) | (x > y); }
BUILTIN truth isordered(gentype x, gentype y) { return (x == x) & (y == y); }
BUILTIN truth isunordered(gentype x, gentype y) { return IS_NAN(x) | IS_NAN(y); }
BUILTIN truth isfinite(gentype x) { return IS_FINITE(x); }
BUILTIN truth isinf(gentype x) { return IS_INFINITE(x); }
BUILTIN truth isnan(gentype x) { return IS_NAN(x); }
BUILTIN truth isnormal(gentype x) { return IS_FINITE(x) & (ABS(x) >= SMALLEST_NORMAL); }
BUILTIN truth signbit(gentype x) { return AS(I, x) < (I)0; }
#undef truth
#endif

#if IS_SIGNED && !IS_FLOAT
#define FOLD_IN(component, fold) (folded fold x component)
BUILTIN int any(gentype x) {
    T folded = 0;
    EACH(FOLD_IN, |=);
    return folded < 0;
}

BUILTIN int all(gentype x) {
    T folded = -1;
    EACH(FOLD_IN, &=);
    return folded < 0;
}
#endif

BUILTIN gentype bitselect(gentype x, gentype y, gentype mask) {
#if CHECKED  // In this longer form the checks can see that the bits not chosen do not matter.
    ugentype bits = (AS(U, x) & (ugentype)~AS(U, mask)) | (AS(U, y) & AS(U, mask));
#else
    ugentype bits = AS(U, x) ^ ((AS(U, x) ^ AS(U, y)) & AS(U, mask));
#endif
    return AS(T, bits);
}

// ?: tests a scalar against zero and a vector by its top bits, as select must.
BUILTIN gentype select(gentype x, gentype y, igentype condition) { return condition ? y : x; }
BUILTIN gentype select(gentype x, gentype y, ugentype condition) { return condition ? y : x; }
