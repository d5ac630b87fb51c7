// convert_TO(T) with every rounding and saturation. The TO_ macros describe the result's type.

#define result_type VEC(TO_T)
#define CONVERT(variant) BUILTIN result_type JOIN3(convert_, result_type, variant)(gentype x)
#define SATURATE JOIN(saturate_, result_type)

#if !TO_IS_FLOAT

HELPER result_type SATURATE(gentype x) {
#if !IS_FLOAT
#if IS_SIGNED && (!TO_IS_SIGNED || TO_BITS < BITS)
    x = MAX(x, (gentype)(TO_LOWEST));
#endif
#if TO_BITS - TO_IS_SIGNED < BITS - IS_SIGNED
    x = MIN(x, (gentype)(TO_HIGHEST));
#endif
    return CAST(TO_T, x);
#elif BITS == 16  // Most integer types have limits that a half cannot hold.
    return SATURATE(CAST(float, x));
#else
#if TO_IS_SIGNED
    x = IS_NAN(x) ? (gentype)0 : x;
#endif
#if TO_BITS < FRACTION_BITS
    return CAST(TO_T, CLAMP(x, (T)TO_LOWEST, (T)TO_HIGHEST));
#else
    // As a T, the highest integer rounds up to a power of two that is out of range.
    result_type in_range = CAST(TO_T, MAX(x, (gentype)((T)TO_LOWEST)));
    return CAST(TO_I, x >= (T)TO_HIGHEST) ? (result_type)((TO_T)TO_HIGHEST) : in_range;
#endif
#endif
}

#if IS_FLOAT
#define TO_INTEGER(mode, round)                    \
    CONVERT(mode) { return CAST(TO_T, round(x)); } \
    CONVERT(_sat##mode) { return SATURATE(round(x)); }
#else
#define TO_INTEGER(mode, round)             \
    CONVERT(mode) { return CAST(TO_T, x); } \
    CONVERT(_sat##mode) { return SATURATE(x); }
#endif
TO_INTEGER(, )
TO_INTEGER(_rtz, )
TO_INTEGER(_rte, RINT)
TO_INTEGER(_rtp, CEIL)
TO_INTEGER(_rtn, FLOOR)
#undef TO_INTEGER

#else

CONVERT() { return CAST(TO_T, x); }
CONVERT(_rte) { return CAST(TO_T, x); }

#if BITS < TO_BITS || IS_FLOAT && BITS == TO_BITS
#define DIRECTED(mode) CONVERT(mode) { return CAST(TO_T, x); }
#elif IS_FLOAT
#define DIRECTED(mode) CONVERT(mode) { return NARROW##mode(TO_T, TO_I, x); }
#else
// Rounding may carry the magnitude to 2^BITS, or a half's to infinity. No integer compares to those.
#define DIRECTED(mode)                                                                          \
    CONVERT(mode) {                                                                             \
        result_type nearest = CAST(TO_T, x);                                                    \
        igentype carried = CAST(I, ABS(nearest) >= (TO_T)(U)-1);                                \
        ugentype exact = AS(U, (gentype)(x < (T)0 ? -x : x));                                   \
        ugentype got = carried ? (ugentype)((U)-1) : CAST(U, ABS(nearest));                     \
        VEC(TO_I) bits = ROUND##mode(AS(TO_I, nearest), ONE_IF(TO_I, (got > exact) | carried),  \
                                     ONE_IF(TO_I, got < exact), ONE_IF(TO_I, x < (T)0));        \
        return AS(TO_T, bits);                                                                  \
    }
#endif
DIRECTED(_rtz)
DIRECTED(_rtp)
DIRECTED(_rtn)
#undef DIRECTED

#endif
