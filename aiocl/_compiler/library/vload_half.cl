// Loads and stores of half, as its bits. T is the type that is stored; loads give float.

// The aligned forms take the halves as one vector, whose size is `stride` halves.
#define FIND(space, stride, is_aligned)                             \
    space ushort *bits = (space ushort *)p + offset * stride;       \
    if (CHECKED && is_aligned) __aiocl_require_alignment((ulong)bits, 2 * stride)

#define LOAD_NEXT(component, ...) (x component = as_half(*bits++))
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
        VEC(ushort) halves = AS(ushort, NARROW##mode(half, short, x));            \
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
