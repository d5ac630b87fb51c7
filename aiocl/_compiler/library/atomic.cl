// Atomics in the 1.x and the C11 forms. Every one is sequentially consistent across all devices,
// which satisfies whatever order and scope were asked for. Only the checks look at those.

#define ORDER __ATOMIC_SEQ_CST
#define atomic_type JOIN(atomic_, T)

// The object as a plain integer; floats are moved as their bits.
#if IS_FLOAT
#define word I
#else
#define word T
#endif
#define WORD(space) ((volatile space word *)p)

#define UNPACK(...) __VA_ARGS__

// A C11 function with its _explicit forms, which take `orders` and then perhaps a scope.
#define C11(result, name, parameters, orders, ...)                                         \
    BUILTIN result name(UNPACK parameters) {                                               \
        DEFAULT memory_order order = memory_order_seq_cst, failure = order;                \
        DEFAULT memory_scope scope = memory_scope_device;                                  \
        NOTE_##orders;                                                                     \
        __VA_ARGS__;                                                                       \
    }                                                                                      \
    BUILTIN result name##_explicit(UNPACK parameters, UNPACK orders) {                     \
        DEFAULT memory_scope scope = memory_scope_device;                                  \
        NOTE_##orders;                                                                     \
        __VA_ARGS__;                                                                       \
    }                                                                                      \
    BUILTIN result name##_explicit(UNPACK parameters, UNPACK orders, memory_scope scope) { \
        NOTE_##orders;                                                                     \
        __VA_ARGS__;                                                                       \
    }
#define DEFAULT __attribute__((unused)) const
#define ONE_ORDER (memory_order order)
#define TWO_ORDERS (memory_order order, memory_order failure)
#define NOTE_ONE_ORDER NOTE(order, order, order, scope)
#define NOTE_TWO_ORDERS NOTE(order, order, failure, scope)

#define COMPARE_EXCHANGE(strength, space, expected_space)                                          \
    C11(bool, atomic_compare_exchange_##strength,                                                  \
        (volatile space atomic_type *p, expected_space T *expected, T desired), TWO_ORDERS,        \
        word seen = AS(word, *expected);                                                           \
        bool swapped =                                                                             \
            __atomic_compare_exchange_n(WORD(space), &seen, AS(word, desired), 0, ORDER, ORDER);   \
        if (!swapped) *expected = AS(T, seen);                                                     \
        return swapped)
#define COMPARE_EXCHANGES(space, expected_space)    \
    COMPARE_EXCHANGE(strong, space, expected_space) \
    COMPARE_EXCHANGE(weak, space, expected_space)

COMPARE_EXCHANGES(generic, generic)
COMPARE_EXCHANGES(global, global)
COMPARE_EXCHANGES(global, local)
COMPARE_EXCHANGES(global, private)
COMPARE_EXCHANGES(local, global)
COMPARE_EXCHANGES(local, local)
COMPARE_EXCHANGES(local, private)

#define C11_SPACES(F, ...) F(global, __VA_ARGS__) F(local, __VA_ARGS__) F(generic, __VA_ARGS__)

#define MOVES(space, ...)                                                            \
    BUILTIN void atomic_init(volatile space atomic_type *p, T x) {                   \
        *WORD(space) = AS(word, x);                                                  \
    }                                                                                \
    C11(T, atomic_load, (volatile space atomic_type *p), ONE_ORDER,                  \
        return AS(T, __atomic_load_n(WORD(space), ORDER)))                           \
    C11(void, atomic_store, (volatile space atomic_type *p, T x), ONE_ORDER,         \
        __atomic_store_n(WORD(space), AS(word, x), ORDER))                           \
    C11(T, atomic_exchange, (volatile space atomic_type *p, T x), ONE_ORDER,         \
        return AS(T, __atomic_exchange_n(WORD(space), AS(word, x), ORDER)))
C11_SPACES(MOVES)

#if IS_FLOAT

// Clang declares these two for floats even without cl_ext_float_atomics.
#define FETCH_EXTREME(space, key, choose)                                                        \
    C11(T, atomic_fetch_##key, (volatile space atomic_type *p, T x), ONE_ORDER,                  \
        word seen = __atomic_load_n(WORD(space), ORDER);                                         \
        do NOTE_ONE_ORDER;                                                                       \
        while (!__atomic_compare_exchange_n(WORD(space), &seen, AS(word, choose(AS(T, seen), x)), \
                                            0, ORDER, ORDER));                                   \
        return AS(T, seen))
C11_SPACES(FETCH_EXTREME, min, MIN)
C11_SPACES(FETCH_EXTREME, max, MAX)

#else

#define FETCH(space, key, operand)                                                    \
    C11(T, atomic_fetch_##key, (volatile space atomic_type *p, operand x), ONE_ORDER, \
        return __atomic_fetch_##key(WORD(space), x, ORDER))
#define KEYS(F, ...)                                                                  \
    F(__VA_ARGS__, add, T) F(__VA_ARGS__, sub, T) F(__VA_ARGS__, and, T)              \
    F(__VA_ARGS__, or, T) F(__VA_ARGS__, xor, T) F(__VA_ARGS__, min, T) F(__VA_ARGS__, max, T)
KEYS(FETCH, global)
KEYS(FETCH, local)
KEYS(FETCH, generic)

#if BITS == 64 && !IS_SIGNED
// An atomic_uintptr_t moves by a ptrdiff_t.
C11_SPACES(FETCH, add, ptrdiff_t)
C11_SPACES(FETCH, sub, ptrdiff_t)
#endif

#if BITS == 32 && IS_SIGNED
#define FLAG(space, ...)                                                               \
    C11(bool, atomic_flag_test_and_set, (volatile space atomic_flag *p), ONE_ORDER,    \
        return __atomic_exchange_n(WORD(space), 1, ORDER))                             \
    C11(void, atomic_flag_clear, (volatile space atomic_flag *p), ONE_ORDER,           \
        __atomic_store_n(WORD(space), 0, ORDER))
C11_SPACES(FLAG)
#endif

#endif

// OpenCL C 1.1 has atomic_ for 32 bits; the extensions have atom_ for 32 and 64.
#define LEGACY_EXCHANGE(prefix, space)                                      \
    BUILTIN T prefix##xchg(volatile space T *p, T x) {                      \
        return AS(T, __atomic_exchange_n(WORD(space), AS(word, x), ORDER)); \
    }
#define LEGACY_FETCH(prefix, space, key, operand)           \
    BUILTIN T prefix##key(volatile space T *p, operand x) { \
        return __atomic_fetch_##key(p, x, ORDER);           \
    }
#define LEGACY(prefix, space)                                                  \
    KEYS(LEGACY_FETCH, prefix, space)                                          \
    LEGACY_EXCHANGE(prefix, space)                                             \
    BUILTIN T prefix##inc(volatile space T *p) { return prefix##add(p, (T)1); } \
    BUILTIN T prefix##dec(volatile space T *p) { return prefix##sub(p, (T)1); } \
    BUILTIN T prefix##cmpxchg(volatile space T *p, T seen, T desired) {        \
        __atomic_compare_exchange_n(p, &seen, desired, 0, ORDER, ORDER);       \
        return seen;                                                           \
    }

#if !IS_FLOAT
LEGACY(atom_, global)
LEGACY(atom_, local)
#endif
#if BITS == 32 && !IS_FLOAT
LEGACY(atomic_, global)
LEGACY(atomic_, local)
#elif BITS == 32
LEGACY_EXCHANGE(atomic_, global)
LEGACY_EXCHANGE(atomic_, local)
#endif

#undef word
