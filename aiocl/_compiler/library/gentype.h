// Lets one text define a built-in for scalars and vectors alike.
//
// build.py describes the type at hand before each inclusion of a template:
//   T, I, U              the scalar type, and the signed and unsigned integers of its size
//   BITS, IS_FLOAT, IS_SIGNED, LOWEST, HIGHEST, and for integers WIDE (twice the size)
//   N, SUFFIX            the width, and what a type's name ends with (nothing for scalars)
//
// A comparison gives 1 for scalars and -1 for vectors, so its result is only used as a condition.

// The prelude's alias would get in the way of pasting a width onto these names.
#undef vloada_half
#undef vstorea_half

#define BUILTIN __attribute__((overloadable))
#define HELPER static inline __attribute__((overloadable, always_inline, unused))

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define JOIN3(a, b, c) JOIN(JOIN(a, b), c)

#define VEC(scalar) JOIN(scalar, SUFFIX)
#define gentype VEC(T)
#define igentype VEC(I)
#define ugentype VEC(U)
#define intn VEC(int)
#define floatn VEC(float)
#define doublen VEC(double)

// A value converted to, or reinterpreted as, the same width of another scalar type.
#define CAST(scalar, x) JOIN(CAST_, SUFFIX)(x, VEC(scalar))
#define CAST_(x, type) ((type)(x))
#define CAST_2 __builtin_convertvector
#define CAST_3 __builtin_convertvector
#define CAST_4 __builtin_convertvector
#define CAST_8 __builtin_convertvector
#define CAST_16 __builtin_convertvector
#define AS(scalar, x) __builtin_astype((x), VEC(scalar))

// EACH(F, ...) is the list F(.s0, ...), F(.s1, ...) and so on; for a scalar, F(, ...).
#define EACH(F, ...) JOIN(EACH_, SUFFIX)(F, __VA_ARGS__)
#define EACH_(F, ...) F(, __VA_ARGS__)
#define EACH_2(F, ...) F(.s0, __VA_ARGS__), F(.s1, __VA_ARGS__)
#define EACH_3(F, ...) EACH_2(F, __VA_ARGS__), F(.s2, __VA_ARGS__)
#define EACH_4(F, ...) EACH_3(F, __VA_ARGS__), F(.s3, __VA_ARGS__)
#define EACH_8(F, ...)                                                                     \
    EACH_4(F, __VA_ARGS__), F(.s4, __VA_ARGS__), F(.s5, __VA_ARGS__), F(.s6, __VA_ARGS__), \
        F(.s7, __VA_ARGS__)
#define EACH_16(F, ...)                                                                     \
    EACH_8(F, __VA_ARGS__), F(.s8, __VA_ARGS__), F(.s9, __VA_ARGS__), F(.sa, __VA_ARGS__),  \
        F(.sb, __VA_ARGS__), F(.sc, __VA_ARGS__), F(.sd, __VA_ARGS__), F(.se, __VA_ARGS__), \
        F(.sf, __VA_ARGS__)

// A scalar function applied to each component of one variable, or of two.
#define MAP(scalar, f, x) ((VEC(scalar))(EACH(APPLY, f, x)))
#define MAP2(scalar, f, x, y) ((VEC(scalar))(EACH(APPLY2, f, x, y)))
#define APPLY(component, f, x) f(x component)
#define APPLY2(component, f, x, y) f(x component, y component)

// A result that is unspecified in the components for which `outside` holds. Only checks can tell.
#if CHECKED
#define UNLESS(outside, cause, scalar, result)                    \
    ({                                                            \
        igentype is_outside = CAST(I, outside);                   \
        ugentype zeros = (ugentype)(EACH(UNSPECIFIED_IF, cause)); \
        AS(scalar, (ugentype)(AS(U, result) ^ zeros));            \
    })
#define UNSPECIFIED_IF(component, cause) (U)__aiocl_unspecified_if(is_outside component != 0, cause)
#else
#define UNLESS(outside, cause, scalar, result) (result)
#endif

// The math primitive of that name for T.
#define PRIMITIVE(name) JOIN(__aiocl_##name##_f, BITS)

#define WRITABLE_SPACES(F, ...) \
    F(global, __VA_ARGS__) F(local, __VA_ARGS__) F(private, __VA_ARGS__) F(generic, __VA_ARGS__)
#define READABLE_SPACES(F, ...) WRITABLE_SPACES(F, __VA_ARGS__) F(constant, __VA_ARGS__)

#define ABS __builtin_elementwise_abs
#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max
#define CLAMP(x, low, high) MIN(MAX(x, (__typeof__(x))(low)), (__typeof__(x))(high))
#define COPYSIGN(x, sign) __builtin_elementwise_copysign((__typeof__(sign))(x), sign)
#define FMA __builtin_elementwise_fma
#define SQRT __builtin_elementwise_sqrt
#define RINT __builtin_elementwise_rint
#define FLOOR __builtin_elementwise_floor
#define CEIL __builtin_elementwise_ceil
#define TRUNC __builtin_elementwise_trunc
#define IS_NAN(x) ((x) != (x))
#define IS_INFINITE(x) (ABS(x) == (T)INFINITY)
#define IS_FINITE(x) (ABS(x) < (T)INFINITY)
#define IS_ODD(whole) (TRUNC((whole) * 0.5f) != (whole) * 0.5f)

// The layout of a floating-point T.
#define FRACTION_BITS (BITS == 16 ? 10 : BITS == 32 ? 23 : 52)
#define EXPONENT_BIAS (BITS == 16 ? 15 : BITS == 32 ? 127 : 1023)
#define SMALLEST_NORMAL ((T)(BITS == 16 ? HALF_MIN : BITS == 32 ? FLT_MIN : DBL_MIN))

// Directed rounding, from the bits of the nearest value. Each condition is 1 or 0: `over` and
// `under` say that its magnitude is above or below the exact one.
#define ROUND_rtz(bits, over, under, negative) ((bits) - (over))
#define ROUND_rtp(bits, over, under, negative) \
    ((bits) - ((over) & (negative)) + ((under) & ~(negative)))
#define ROUND_rtn(bits, over, under, negative) \
    ((bits) - ((over) & ~(negative)) + ((under) & (negative)))
#define ONE_IF(scalar, condition) (CAST(scalar, condition) & (scalar)1)

// A floating-point T rounded to a narrower type, whose bits fit in `integer`.
#define NARROW(scalar, integer, x) CAST(scalar, x)
#define NARROW_rte NARROW
#define NARROW_rtz(...) NARROW_DIRECTED(ROUND_rtz, __VA_ARGS__)
#define NARROW_rtp(...) NARROW_DIRECTED(ROUND_rtp, __VA_ARGS__)
#define NARROW_rtn(...) NARROW_DIRECTED(ROUND_rtn, __VA_ARGS__)
#define NARROW_DIRECTED(round, scalar, integer, x)                                       \
    ({                                                                                   \
        VEC(scalar) nearest = CAST(scalar, x);                                           \
        gentype got = ABS(CAST(T, nearest)), exact = ABS(x);                             \
        VEC(integer) rounded = round(AS(integer, nearest), ONE_IF(integer, got > exact), \
                                     ONE_IF(integer, got < exact), ONE_IF(integer, x < 0)); \
        AS(scalar, rounded);                                                             \
    })
