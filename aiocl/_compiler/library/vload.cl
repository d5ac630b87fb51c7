// vloadn and vstoren: vectors at the alignment of their components.

#if N == 3
// A three-component vector takes the room of four, and the fourth is not ours to touch.
#define LOAD(space, ...)                                      \
    BUILTIN gentype vload3(size_t offset, const space T *p) { \
        p += offset * 3;                                      \
        return (gentype)(p[0], p[1], p[2]);                   \
    }
#define STORE(space, ...)                                        \
    BUILTIN void vstore3(gentype x, size_t offset, space T *p) { \
        p += offset * 3;                                         \
        p[0] = x.x, p[1] = x.y, p[2] = x.z;                      \
    }
#else
#define unaligned JOIN(unaligned_, gentype)
typedef gentype unaligned __attribute__((aligned(sizeof(T))));

#define LOAD(space, ...)                                          \
    BUILTIN gentype VEC(vload)(size_t offset, const space T *p) { \
        return ((const space unaligned *)p)[offset];              \
    }
#define STORE(space, ...)                                             \
    BUILTIN void VEC(vstore)(gentype x, size_t offset, space T *p) { \
        ((space unaligned *)p)[offset] = x;                           \
    }
#endif

READABLE_SPACES(LOAD)
WRITABLE_SPACES(STORE)
#undef LOAD
#undef STORE
