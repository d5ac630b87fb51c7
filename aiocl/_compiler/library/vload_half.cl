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

// The aligned forms take the halves as one vector, whose size is `stride` halves.
#define FIND(space, stride, is_aligned)                             \
    space ushort *bits = (space ushort *)p + offset * stride;       \
    if (CHECKED && is_aligned) __aiocl_require_alignment((ulong)bits, 2 * stride)

#define LOAD_NEXT(component, ...) (x component = __aiocl_half_to_float(*bits++))
#define LOAD(space, name, stride, is_aligned)                      \
    BUILTIN floatn VEC(name)(size_t offset, const space half *p) { \
        FIND(const space, stride, is_aligned);                     \
        floatn x;                                                  \
        EACH(LOAD_NEXT);                                           \
        return x;                                                  \
    }

#define STORE_NEXT(component, ...) (*bits++ = halves component)
#define STORE(space, name, stride, is_aligned, mode)                              \
    BUILTIN void JOIN(VEC(name), mode)(gentype x, size_t offset, space half *p) { \
        FIND(space, stride, is_aligned);                                          \
        uintn halves = to_half##mode(narrow(x));                                  \
        EACH(STORE_NEXT);                                                         \
    }
#define STORES(...)                           \
    WRITABLE_SPACES(STORE, __VA_ARGS__, )     \
    WRITABLE_SPACES(STORE, __VA_ARGS__, _rte) \
    WRITABLE_SPACES(STORE, __VA_ARGS__, _rtz) \
    WRITABLE_SPACES(STORE, __VA_ARGS__, _rtp) \
    WRITABLE_SPACES(STORE, __VA_ARGS__, _rtn)

#define ALIGNED_STRIDE (N == 3 ? 4 : N)

STORES(vstore_half, N, false)
#if N > 1
STORES(vstorea_half, ALIGNED_STRIDE, true)
#endif

#if BITS == 32
READABLE_SPACES(LOAD, vload_half, N, false)
#if N > 1
READABLE_SPACES(LOAD, vloada_half, ALIGNED_STRIDE, true)
#endif
#endif
