// Loads and stores of half, as its bits. T is the type that is stored; loads give float.

#define uintn VEC(uint)

#if BITS == 32
HELPER uintn to_half(floatn x) { return MAP(uint, __aiocl_float_to_half, x); }
HELPER uintn to_half_rte(floatn x) { return to_half(x); }

#define DIRECTED(mode)                                                                 \
    HELPER uintn to_half##mode(floatn x) {                                             \
        uintn nearest = to_half(x);                                                    \
        floatn got = ABS(MAP(float, __aiocl_half_to_float, nearest)), exact = ABS(x);  \
        return ROUND##mode(nearest, ONE_IF(uint, got > exact), ONE_IF(uint, got < exact), \
                           ONE_IF(uint, x < 0));                                       \
    }
DIRECTED(_rtz)
DIRECTED(_rtp)
DIRECTED(_rtn)

HELPER floatn narrow(floatn x) { return x; }
#else
// Rounds to odd: the last bit records that something was cut off, so rounding again is exact.
HELPER floatn narrow(doublen x) {
    floatn nearest = CAST(float, x);
    doublen got = ABS(CAST(double, nearest)), exact = ABS(x);
    uintn over = ONE_IF(uint, got > exact), under = ONE_IF(uint, got < exact);
    return AS(float, (AS(uint, nearest) - over) | over | under);
}
#endif

#define LOAD_NEXT(component, ...) (x component = __aiocl_half_to_float(*bits++))
#define LOAD(space, name, stride)                                            \
    BUILTIN floatn VEC(name)(size_t offset, const space half *p) {           \
        const space ushort *bits = (const space ushort *)p + offset * stride; \
        floatn x;                                                            \
        EACH(LOAD_NEXT);                                                     \
        return x;                                                            \
    }

#define STORE_NEXT(component, ...) (*bits++ = halves component)
#define STORE(space, name, stride, mode)                                          \
    BUILTIN void JOIN(VEC(name), mode)(gentype x, size_t offset, space half *p) { \
        space ushort *bits = (space ushort *)p + offset * stride;                 \
        uintn halves = to_half##mode(narrow(x));                                  \
        EACH(STORE_NEXT);                                                         \
    }
#define STORES(name, stride)                    \
    WRITABLE_SPACES(STORE, name, stride, )      \
    WRITABLE_SPACES(STORE, name, stride, _rte)  \
    WRITABLE_SPACES(STORE, name, stride, _rtz)  \
    WRITABLE_SPACES(STORE, name, stride, _rtp)  \
    WRITABLE_SPACES(STORE, name, stride, _rtn)

#define ALIGNED_STRIDE (N == 3 ? 4 : N)

STORES(vstore_half, N)
#if N > 1
STORES(vstorea_half, ALIGNED_STRIDE)
#endif

#if BITS == 32
READABLE_SPACES(LOAD, vload_half, N)
#if N > 1
READABLE_SPACES(LOAD, vloada_half, ALIGNED_STRIDE)
#endif
#endif
