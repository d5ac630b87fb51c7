/* The types and helpers of native code. The text before this defines WIDTH, HAS_FMA and the
 * sizes of a slab. A type such as `vu32` has a `u32` for each lane of a slab. */

#define INLINE static inline __attribute__((always_inline, overloadable))
#define LIKELY(test) __builtin_expect(!!(test), 1)
#define UNLIKELY(test) __builtin_expect(!!(test), 0)
#define INT32_MIN (-0x7FFFFFFF - 1)
#define ALL (0xFFFFFFFFu >> (32 - WIDTH))

#define LONG(type, count) __typeof__(type __attribute__((ext_vector_type(count))))
#if WIDTH > 1
#define TYPES(name, type) typedef type name; typedef LONG(type, WIDTH) v##name;
#else
#define TYPES(name, type) typedef type name, v##name;
#endif
TYPES(u8, unsigned char) TYPES(u16, unsigned short) TYPES(u32, unsigned) TYPES(i32, int)
TYPES(u64, unsigned long) TYPES(i64, long) TYPES(f32, float) TYPES(f64, double)
TYPES(u128, __uint128_t) TYPES(i128, __int128_t)
#if defined(__F16C__) || defined(__aarch64__)
#define HAS_HALVES
TYPES(f16, _Float16)
#endif

#define AS(type, x) __builtin_bit_cast(type, x)
#define TO_ONE(type, x) ((type)(x))
/* The value of that type at an address, which need not be aligned. */
#define AT(type, address) (((struct __attribute__((packed)) { type value; } *)(address))->value)

#if WIDTH > 1
typedef LONG(_Bool, WIDTH) Truths;
typedef unsigned _BitInt(WIDTH) Bits;
#define TO_ALL(type, x) __builtin_convertvector(x, type)
#define LANE(x, lane) (x)[lane]
#define EACH_LANE _Pragma("clang loop unroll(full)") for (int lane = 0; lane < WIDTH; lane++)
#else
#define TO_ALL TO_ONE
#define LANE(x, lane) (x)
#endif
#define LOW __builtin_ctz(active) /* the first active lane, and the last */
#define HIGH (31 - __builtin_clz(active))
#define EACH_ACTIVE_LANE \
    for (u32 rest = active, lane; rest && (lane = __builtin_ctz(rest), 1); rest &= rest - 1)

/* What lanes.h and the table's expressions call */

#define LANE_FUNCTION INLINE
#define HAS_COUNTS_OF_BITS
#define popcount_u32 __builtin_elementwise_popcount
#define popcount_u64 __builtin_elementwise_popcount
#define leading_zeros_u32(a) __builtin_elementwise_clzg(a, (u32)32)
#define leading_zeros_u64(a) __builtin_elementwise_clzg(a, (u64)64)
#define fabs __builtin_elementwise_abs
#define sqrt __builtin_elementwise_sqrt
#define floor __builtin_elementwise_floor
#define ceil __builtin_elementwise_ceil
#define trunc __builtin_elementwise_trunc
#define rint __builtin_elementwise_rint
#define fma __builtin_elementwise_fma
#define copysign __builtin_elementwise_copysign
#define fabsf fabs
#define sqrtf sqrt
#define floorf floor
#define ceilf ceil
#define truncf trunc
#define rintf rint
#define fmaf fma
#define copysignf copysign

/* Masks */

#if WIDTH > 1
INLINE u32 bits_of(vu32 truths) { return AS(Bits, TO_ALL(Truths, truths != 0)); }
INLINE vi32 lanes_of(u32 bits) { return (bits & (vu32)1 << LANE_NUMBERS) != 0; }

#define BLENDED(type)                                                          \
    INLINE type blended(u32 active, type new, type old) {                       \
        return TO_ALL(type, lanes_of(active)) != 0 ? new : old;                 \
    }
BLENDED(vu8) BLENDED(vu16) BLENDED(vu32) BLENDED(vu64)
#else
#define bits_of(truth) (truth)
#endif

/* Calls back into the interpreter. Inactive lanes get a harmless value, since a stray one could make
 * a math function slow. */

#define MATH(bits)                                                                               \
    INLINE f##bits math(NativeFrame *f, int function, u32 active, f##bits a, f##bits b) {         \
        f->math##bits(function, &a, &b, 1);                                                      \
        return a;                                                                                \
    }
#define MATH_OF_LANES(bits)                                                                      \
    INLINE vf##bits math(NativeFrame *f, int function, u32 active, vf##bits a, vf##bits b) {      \
        vu##bits harmless = AS(u##bits, (f##bits)0.5);                                           \
        vu##bits x = blended(active, AS(vu##bits, a), harmless);                                 \
        vu##bits y = blended(active, AS(vu##bits, b), harmless);                                 \
        f->math##bits(function, (f##bits *)&x, (f##bits *)&y, WIDTH);                            \
        return AS(vf##bits, x);                                                                  \
    }
MATH(32) MATH(64)

INLINE u32 space_of(NativeFrame *f, u64 address) { return f->space_of(f, address); }

#if WIDTH > 1
MATH_OF_LANES(32) MATH_OF_LANES(64)

INLINE vu32 space_of(NativeFrame *f, vu64 addresses) {
    vu32 spaces = 0;
    for (int lane = 0; lane < WIDTH; lane++) spaces[lane] = space_of(f, addresses[lane]);
    return spaces;
}
#endif

/* The frame of a phase's function */

#define PHASE(name)                                                                      \
    static __attribute__((noinline)) int name(                                           \
        NativeFrame *f, char *restrict vectors, const u64 scalars[restrict static SCALARS], \
        const u32 *restrict mask, i64 lane, i64 end, i64 fuel, i64 private_step)
#define FOR_EACH_SLAB                                                                       \
    int event;                                                                              \
    u64 bad_site, bad_region, bad_address;                                                  \
    for (u32 whole, active; lane < end; lane += WIDTH)                                      \
        if ((active = whole = mask[(u64)lane / 32] >> (u64)lane % 32 & ALL))
#define slab (vectors + lane * LANE_BYTES)
/* This hides that a rare path reads the same memory as the others, or Clang would read it early. */
#define COLD char *vectors = f->vectors;
#define REFUSE(site, region, label) bad_site = site, bad_region = region, bad_address = at; goto label
#define RESUMES_IN(first, last) UNLIKELY((u32)f->resume - first <= last - first)
#define RETURN(event) return f->lane = lane, f->fuel = fuel, event
