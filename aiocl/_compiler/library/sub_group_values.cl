// The sub-group functions that move or combine values of a gentype.
#include "sub_group.h"

#if N == 1

// The primitives take words of 32 or 64 bits. A float is given as its bits, and a narrow integer is
// extended, so that it compares as before.
#if BITS == 64
#define word ulong
#define WORD_BITS 64
#else
#define word uint
#define WORD_BITS 32
#endif
#if IS_FLOAT
#define TO_WORD(x) ((word)AS(U, x))
#define FROM_WORD(w) AS(T, (U)(w))
#else
#define TO_WORD(x) ((word)(x))
#define FROM_WORD(w) ((T)(w))
#endif

// The value of the work-item with this sub-group local id.
HELPER T value_of(T x, uint id) {
    x = FROM_WORD(JOIN(__aiocl_sub_group_exchange, WORD_BITS)(TO_WORD(x), id));
    // Asking an inactive work-item for its id gives back one's own.
    x = UNLESS((id < own_size()) & (__aiocl_sub_group_exchange32(own_id(), id) != id),
               INACTIVE_LANE, T, x);
    return UNLESS(id >= own_size(), NO_SUCH_LANE, T, x);
}

BUILTIN T sub_group_broadcast_first(T x) { return value_of(x, first_active_id()); }
BUILTIN T sub_group_shuffle(T x, uint id) { return value_of(x, id); }
BUILTIN T sub_group_shuffle_xor(T x, uint mask) { return value_of(x, own_id() ^ mask); }

// The limit keeps a huge distance from wrapping around to a work-item that exists.
BUILTIN T sub_group_shuffle_up(T x, uint delta) {
    return value_of(x, own_id() - MIN(delta, FULL_SIZE));
}
BUILTIN T sub_group_shuffle_down(T x, uint delta) {
    return value_of(x, own_id() + MIN(delta, FULL_SIZE));
}

BUILTIN T sub_group_rotate(T x, int delta) {
    NOTE(rotate, delta);
    int size = largest_size();
    uint id = own_id() + (delta % size + size) % size;
    return value_of(x, id < size ? id : id - size);
}

BUILTIN T sub_group_clustered_rotate(T x, int delta, uint cluster_size) {
    NOTE(rotate, delta);
    NOTE_CLUSTER(cluster_size);
    return value_of(x, (own_id() & -cluster_size) | ((own_id() + delta) & (cluster_size - 1)));
}

BUILTIN int sub_group_non_uniform_all_equal(T x) {
    return COMBINED(reduce, and, 32, x == sub_group_broadcast_first(x)) & 1;
}

// In an exclusive scan, the first work-item gets the primitive's neutral value. For floats and for
// narrow integers that is not always the specified identity, and `with_identity` makes it so.
#define AS_IT_IS(w) FROM_WORD(w)
#if IS_FLOAT
#define WITH_ZERO(w) (FROM_WORD(w) + (T)0)
#define WITH_HIGHEST(w) MIN(FROM_WORD(w), (T)HIGHEST)
#define WITH_LOWEST(w) MAX(FROM_WORD(w), (T)LOWEST)
#define ARITHMETIC(name) f##name
#define ORDERED(name) f##name
#define PRIMITIVE_BITS BITS
#else
#define WITH_ZERO AS_IT_IS
#define WITH_HIGHEST(w) ((T)MIN((extended)(w), (extended)HIGHEST))
#define WITH_LOWEST(w) ((T)MAX((extended)(w), (extended)LOWEST))
#define ARITHMETIC(name) name
#define PRIMITIVE_BITS WORD_BITS
#if IS_SIGNED
#define extended __typeof__((T)0 + 0)
#define ORDERED(name) s##name
#else
#define extended word
#define ORDERED(name) u##name
#endif
#endif

#define NON_UNIFORM(key, operation, with_identity)                                                \
    BUILTIN T sub_group_non_uniform_reduce_##key(T x) {                                           \
        return FROM_WORD(COMBINED(reduce, operation, PRIMITIVE_BITS, TO_WORD(x)));                \
    }                                                                                             \
    BUILTIN T sub_group_non_uniform_scan_inclusive_##key(T x) {                                   \
        return FROM_WORD(COMBINED(inclusive, operation, PRIMITIVE_BITS, TO_WORD(x)));             \
    }                                                                                             \
    BUILTIN T sub_group_non_uniform_scan_exclusive_##key(T x) {                                   \
        return with_identity(COMBINED(exclusive, operation, PRIMITIVE_BITS, TO_WORD(x)));         \
    }                                                                                             \
    BUILTIN T sub_group_clustered_reduce_##key(T x, uint cluster_size) {                          \
        NOTE_CLUSTER(cluster_size);                                                               \
        return FROM_WORD(CLUSTERED(reduce, operation, PRIMITIVE_BITS, TO_WORD(x), cluster_size)); \
    }
NON_UNIFORM(add, ARITHMETIC(add), WITH_ZERO)
NON_UNIFORM(mul, ARITHMETIC(mul), AS_IT_IS)
NON_UNIFORM(min, ORDERED(min), WITH_HIGHEST)
NON_UNIFORM(max, ORDERED(max), WITH_LOWEST)
#if !IS_FLOAT
NON_UNIFORM(and, and, AS_IT_IS)
NON_UNIFORM(or, or, AS_IT_IS)
NON_UNIFORM(xor, xor, AS_IT_IS)
#endif

#define UNIFORM(name)                           \
    BUILTIN T sub_group_##name(T x) {           \
        TOGETHER();                             \
        return sub_group_non_uniform_##name(x); \
    }
#define UNIFORMS(key) UNIFORM(reduce_##key) UNIFORM(scan_inclusive_##key) UNIFORM(scan_exclusive_##key)
UNIFORMS(add)
UNIFORMS(min)
UNIFORMS(max)

#undef word
#undef extended
#undef WORD_BITS
#undef PRIMITIVE_BITS
#undef TO_WORD
#undef FROM_WORD
#undef WITH_ZERO
#undef WITH_HIGHEST
#undef WITH_LOWEST
#undef ARITHMETIC
#undef ORDERED
#endif

// Only broadcasts take vectors. The scalar comes first among a type's widths, so its helper exists.
#define COMPONENT_OF(component, x, id) value_of(x component, id)

BUILTIN gentype sub_group_broadcast(gentype x, uint id) {
    NOTE(sub_group_broadcast, id, own_size());
    TOGETHER();
    return (gentype)(EACH(COMPONENT_OF, x, id));
}

BUILTIN gentype sub_group_non_uniform_broadcast(gentype x, uint id) {
    NOTE(non_uniform_broadcast, id);
    return (gentype)(EACH(COMPONENT_OF, x, id));
}
