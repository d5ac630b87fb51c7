// Work-group collectives, through the group's scratch memory. Each ends with a barrier, so the
// next one may overwrite it. Terms combine in a fixed order: floating-point sums are repeatable.

#define SLOTS ((local T *)__aiocl_scratch())
#define BEGIN_COLLECTIVE() NOTE(collective, (ulong)SLOTS)
#define BARRIER() __aiocl_barrier()
#define ADD(x, y) ((x) + (y))

HELPER T broadcast(T x, bool is_source) {
    if (is_source) SLOTS[0] = x;
    BARRIER();
    x = SLOTS[0];
    BARRIER();
    return x;
}

HELPER T broadcast_from(T a, size_t x, size_t y, size_t z, uint dimensions) {
    BEGIN_COLLECTIVE();
    NOTE(broadcast, x, y, z, dimensions);
    if (CHECKED) {  // The id may name nobody. That is reported, and the result is then zero.
        SLOTS[0] = 0;
        BARRIER();
    }
    if (dimensions == 1) return broadcast(a, local_linear_id() == x);
    return broadcast(a, (__aiocl_local_id(0) == x) & (__aiocl_local_id(1) == y) &
                            (__aiocl_local_id(2) == z));
}

BUILTIN T work_group_broadcast(T a, size_t x, size_t y, size_t z) {
    return broadcast_from(a, x, y, z, 3);
}
BUILTIN T work_group_broadcast(T a, size_t x, size_t y) { return broadcast_from(a, x, y, 0, 2); }
BUILTIN T work_group_broadcast(T a, size_t x) { return broadcast_from(a, x, 0, 0, 1); }

#define COLLECTIVES(name, combine, identity)                                            \
    BUILTIN T work_group_reduce_##name(T x) {                                           \
        BEGIN_COLLECTIVE();                                                             \
        int id = local_linear_id();                                                     \
        SLOTS[id] = x;                                                                  \
        BARRIER();                                                                      \
        for (int count = local_linear_size(); count > 1;) {                             \
            int kept = (count + 1) >> 1;                                                \
            if (id < count - kept) SLOTS[id] = combine(SLOTS[id], SLOTS[id + kept]);    \
            BARRIER();                                                                  \
            count = kept;                                                               \
        }                                                                               \
        x = SLOTS[0];                                                                   \
        BARRIER();                                                                      \
        return x;                                                                       \
    }                                                                                   \
    BUILTIN T work_group_scan_inclusive_##name(T x) {                                   \
        BEGIN_COLLECTIVE();                                                             \
        int id = local_linear_id(), count = local_linear_size();                        \
        for (int step = 1; step < count; step *= 2) {                                   \
            SLOTS[id] = x;                                                              \
            BARRIER();                                                                  \
            if (id >= step) x = combine(SLOTS[id - step], x);                           \
            BARRIER();                                                                  \
        }                                                                               \
        return x;                                                                       \
    }                                                                                   \
    BUILTIN T work_group_scan_exclusive_##name(T x) {                                   \
        int id = local_linear_id();                                                     \
        SLOTS[id] = work_group_scan_inclusive_##name(x);                                \
        BARRIER();                                                                      \
        x = id > 0 ? SLOTS[id - 1] : identity;                                          \
        BARRIER();                                                                      \
        return x;                                                                       \
    }
COLLECTIVES(add, ADD, 0)
COLLECTIVES(min, MIN, HIGHEST)
COLLECTIVES(max, MAX, LOWEST)

#if BITS == 32 && IS_SIGNED && !IS_FLOAT
BUILTIN int work_group_any(int predicate) {
    BEGIN_COLLECTIVE();
    if (local_linear_id() == 0) SLOTS[0] = 0;
    BARRIER();
    if (predicate) __atomic_store_n(SLOTS, 1, __ATOMIC_RELAXED);
    return broadcast(0, false);
}

BUILTIN int work_group_all(int predicate) { return !work_group_any(!predicate); }
#endif
