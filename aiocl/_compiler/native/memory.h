/* The parts from which accesses.py makes loads, stores and atomics. */

typedef struct {
    u64 start, size;
    u64 shift; /* from the kernel's addresses to the host's */
} Span;

INLINE Span readable(NativeRegion r) { return (Span){r.start, r.size, (u64)r.data - r.start}; }

INLINE Span writable(NativeRegion r) {
    return (Span){r.start, r.writable_size, (u64)r.data - r.start};
}

INLINE Span own_copies(Span span, i64 lanes_before) {
    return (Span){span.start, span.size, span.shift + lanes_before * (span.size + 7 & -8)};
}

/* That region if it is private, and if its pieces have that size. Otherwise an empty one. */
INLINE NativeRegion private_region(NativeFrame *f, i32 number, u64 size) {
    u64 unit = number < 0 ? 0 : f->regions[number].unit;
    return unit && (WIDTH == 1 || unit == size) ? f->regions[number] : (NativeRegion){0};
}

INLINE _Bool fits(Span span, u64 address, u64 bytes) {
    return address - span.start < __builtin_elementwise_sub_sat(span.size, bytes - 1);
}

INLINE char *place(Span span, u64 address) { return (char *)(address + span.shift); }

/* Whether an index can move that far without wrapping around. */
INLINE _Bool stays(i32 index, i32 by) { return !__builtin_add_overflow(index, by, &index); }
INLINE _Bool stays(u32 index, i32 by) { return !__builtin_add_overflow(index, by, &index); }
INLINE _Bool stays(u64 index, i32 by) { return 1; }

/* For the length of a stretch. */
INLINE u64 fewer(u64 turns, u64 further_turns) {
    return further_turns < turns ? further_turns + 1 : turns;
}

INLINE u32 from_least(i32 index) { return index ^ 0x80000000u; }
INLINE u32 from_least(u32 index) { return index; }

/* The slow way. Its constants are packed, to keep the code of each access short. */
#define SITE(instruction, depth, size_and_flags) ((u64)(instruction) << 32 | (depth) << 8 | (size_and_flags))
#define SLOW static __attribute__((noinline, cold, overloadable))

SLOW _Bool serve(NativeFrame *f, u64 site, i64 lane, u32 active, u32 region) {
    f->lane = lane, f->active = active;
    if (!(site & NATIVE_REGIONS_VARY)) f->numbers[0] = region;
    if (f->serve(f, site >> 32, site & 0xFF)) return 1;
    f->moment.places[site >> 8 & 0xFF] = site >> 32;
    return 0;
}

/* One address stands for all lanes, and the first active one makes the access. */
SLOW _Bool serve_one(NativeFrame *f, u64 site, i64 lane, u32 active, u32 region, u64 address) {
    f->addresses[0] = address;
    return serve(f, site, lane + __builtin_ctz(active), 1, region);
}

/* A single access, or a run of them, has failed an exact test. This finds which, and why. */
SLOW void refuse(NativeFrame *f, u64 site, i64 lane, u32 active, u32 region, u64 address) {
    u64 size = site % NATIVE_WRITE, next_instruction = SITE(1, 0, 0);
    while (serve_one(f, site | NATIVE_ONLY_CHECK, lane, active, region, address))
        address += size, site += next_instruction;
}

#define SERVE(type)                                                                              \
    INLINE _Bool serve(NativeFrame *f, u64 site, i64 lane, u32 active, u32 region, u64 base,      \
                       type index, u64 scale) {                                                  \
        return serve_one(f, site, lane, active, region, base + (u64)index * scale);              \
    }
SERVE(i32) SERVE(u32) SERVE(u64)

#if WIDTH > 1
#define SERVE_LANES(type)                                                                        \
    SLOW _Bool serve_##type(NativeFrame *f, u64 site, i64 lane, u32 active, u32 region, u64 base, \
                            u64 scale) {                                                         \
        AT(vu64, f->addresses) = base + TO_ALL(vu64, AT(type, f->addresses)) * scale;            \
        return serve(f, site, lane, active, region);                                             \
    }                                                                                            \
    INLINE _Bool serve(NativeFrame *f, u64 site, i64 lane, u32 active, u32 region, u64 base,      \
                       type index, u64 scale) {                                                  \
        AT(type, f->addresses) = index;                                                          \
        return serve_##type(f, site, lane, active, region, base, scale);                         \
    }
SERVE_LANES(vi32) SERVE_LANES(vu32) SERVE_LANES(vu64)

/* Blocks */

/* Whether the value of each of those lanes is `step` more than that of the lane before. */
#define IS_EVEN(type)                                                                  \
    INLINE _Bool is_even(v##type values, type step, u32 lanes) {                        \
        v##type line = values[0] + TO_ALL(v##type, LANE_NUMBERS) * step;               \
        if (__builtin_constant_p(lanes) && lanes == ALL)                               \
            return !__builtin_reduce_or(values ^ line);                                \
        return !(bits_of(TO_ALL(vu32, values != line)) & lanes);                       \
    }
IS_EVEN(u32) IS_EVEN(u64)

/* Accesses with the same indices share this, and each is left with one comparison. */
INLINE Span only_if(_Bool test, Span span) { return (Span){span.start, span.size & -(u64)test}; }

/* An inactive lane's bytes must not be written, even with the value that they hold, because another
 * thread may be writing them. Only values of 4 and 8 bytes have instructions for that. */
#define BY_MASK(type)                                                                      \
    INLINE void store_some(char *to, v##type values, u32 active) {                          \
        __builtin_masked_store(TO_ALL(Truths, lanes_of(active)), values, (type *)to);       \
    }                                                                                      \
    INLINE v##type load_some_##type(const char *from, u32 active) {                         \
        return __builtin_masked_load(TO_ALL(Truths, lanes_of(active)), (const type *)from, (v##type)0); \
    }
#define BY_LANE(type)                                                                      \
    INLINE void store_some(char *to, v##type values, u32 active) {                          \
        type each[WIDTH];                                                                  \
        AT(v##type, each) = values;                                                        \
        EACH_ACTIVE_LANE AT(type, to + lane * sizeof(type)) = each[lane];                  \
    }                                                                                      \
    INLINE v##type load_some_##type(const char *from, u32 active) {                         \
        type each[WIDTH] = {0};                                                            \
        EACH_ACTIVE_LANE each[lane] = AT(type, from + lane * sizeof(type));                \
        return AT(v##type, each);                                                          \
    }
BY_LANE(u8) BY_LANE(u16) BY_MASK(u32) BY_MASK(u64)

/* Gathers and scatters. They reach the first 2 GiB of a region. Inactive lanes get the offset 0. */

enum { REACH = 0x7FFFFFFF };

INLINE _Bool locate_between(Span span, u64 base, vu32 index, i64 least, i64 most, i64 scale,
                            i64 bytes, u32 active, vu32 *offsets) {
    i64 from = base - span.start, room = (span.size < REACH ? span.size : REACH) - bytes;
    /* With a base this far away, the sums below could overflow. */
    if ((u64)from + (1ll << 60) >> 61 || room < 0) return 0;
    i64 low = from > 0 ? -(from / scale) : (scale - 1 - from) / scale;
    i64 high = room - from >= 0 ? (room - from) / scale : -((from - room + scale - 1) / scale);
    low = low > least ? low : least, high = high < most ? high : most;
    vu32 is_outside = AS(vu32, index - (u32)low > (u32)(high - low));
    *offsets = index * (u32)scale + (u32)from & ~is_outside;
    return low <= high && !(bits_of(is_outside) & active);
}

/* `beyond` is how much larger the index of the last member is. */
INLINE _Bool locate(Span span, u64 base, vi32 index, i64 scale, i64 bytes, i64 beyond, u32 active,
                    vu32 *offsets) {
    return locate_between(span, base, AS(vu32, index), INT32_MIN, 0x7FFFFFFF - beyond, scale, bytes,
                          active, offsets);
}

INLINE _Bool locate(Span span, u64 base, vu32 index, i64 scale, i64 bytes, i64 beyond, u32 active,
                    vu32 *offsets) {
    return locate_between(span, base, index, 0, 0xFFFFFFFF - beyond, scale, bytes, active, offsets);
}

INLINE _Bool locate(Span span, u64 base, vu64 index, i64 scale, i64 bytes, i64 beyond, u32 active,
                    vu32 *offsets) {
    i64 room = (span.size < REACH ? span.size : REACH) - bytes;
    vu64 wide = index * (u64)scale + (base - span.start);
    vu32 is_outside = TO_ALL(vu32, wide > (u64)room);
    *offsets = TO_ALL(vu32, wide) & ~is_outside;
    return room >= 0 && !(bits_of(is_outside) & active);
}

/* Turns offsets in a private array into those in the slab's interleaved copies of it. It fails if a
 * value could straddle two pieces. */
INLINE _Bool interleave(u32 unit, u32 size, vu32 *offsets) {
    vu32 own = *offsets;
    *offsets = (own & -unit) * WIDTH + (own & unit - 1) + LANE_NUMBERS * unit;
    return size <= unit && __builtin_reduce_or(own & size - 1) == 0;
}

#define GATHER(size, type)                                                      \
    INLINE v##type gather##size(const char *data, vu32 offsets) {                \
        v##type values = 0;                                                     \
        EACH_LANE values[lane] = AT(type, data + offsets[lane]);                \
        return values;                                                          \
    }                                                                           \
    INLINE void scatter(char *data, vu32 offsets, v##type values, u32 active) {  \
        if (LIKELY(active == ALL)) {                                            \
            EACH_LANE AT(type, data + offsets[lane]) = values[lane];            \
            return;                                                             \
        }                                                                       \
        u32 places[WIDTH];                                                      \
        type each[WIDTH];                                                       \
        AT(vu32, places) = offsets, AT(v##type, each) = values;                 \
        EACH_ACTIVE_LANE AT(type, data + places[lane]) = each[lane];            \
    }
GATHER(1, u8) GATHER(2, u16) GATHER(4, u32) GATHER(8, u64)
#else
#define is_even(values, step, lanes) 1
#endif

/* Atomics. These replace each active lane's operand in `values` with the old value at its place. */

#define FOR_THE_OPERANDS(type, values, expected, ...)                \
    {                                                                \
        type *where[WIDTH], operands[WIDTH], wanted[WIDTH], olds[WIDTH]; \
        AT(vu64, where) = places, AT(v##type, wanted) = expected;    \
        AT(v##type, operands) = AT(v##type, olds) = values;          \
        __VA_ARGS__;                                                 \
        values = AT(v##type, olds);                                  \
    }

/* One thread runs a whole work-group, so in local memory plain arithmetic is atomic. The usual case,
 * as in a histogram, has all lanes active and one operand for all. */
#define UPDATE_LANE(update, operand) \
    olds[lane] = *where[lane], *where[lane] = update(olds[lane], operand, wanted[lane]);
#define UPDATE_OWN(type, update, is_addition, values, expected)                    \
    FOR_THE_OPERANDS(type, values, expected, {                                     \
        if (active == ALL && is_even(values, (type)0, ALL)) {                      \
            _Pragma("unroll 8") for (int lane = 0; lane < WIDTH; lane++)           \
                UPDATE_LANE(update, LANE(values, 0))                               \
        } else {                                                                   \
            EACH_ACTIVE_LANE UPDATE_LANE(update, operands[lane])                   \
        }                                                                          \
    })

#define REPLACE(place, old, new) \
    __atomic_compare_exchange_n(place, &old, new, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

/* If all lanes update one place, as with a counter, a single exchange stores the effect of all. */
#define UPDATE_SHARED(type, update, is_addition, values, expected)                           \
    FOR_THE_OPERANDS(type, values, expected, {                                               \
        type *first = where[__builtin_ctz(active)], old, new;                                \
        if (WIDTH > 1 && !(bits_of(TO_ALL(vu32, places != (u64)first)) & active)) {          \
            old = __atomic_load_n(first, __ATOMIC_RELAXED);                                  \
            do {                                                                             \
                new = old;                                                                   \
                EACH_ACTIVE_LANE {                                                           \
                    olds[lane] = new;                                                        \
                    new = update(new, operands[lane], wanted[lane]);                         \
                }                                                                            \
            } while (new != old && !REPLACE(first, old, new));                               \
        } else if (is_addition) {                                                            \
            EACH_ACTIVE_LANE                                                                 \
                olds[lane] = __atomic_fetch_add(where[lane], operands[lane], __ATOMIC_SEQ_CST); \
        } else {                                                                             \
            EACH_ACTIVE_LANE {                                                               \
                old = __atomic_load_n(where[lane], __ATOMIC_RELAXED);                        \
                do new = update(old, operands[lane], wanted[lane]);                          \
                while (new != old && !REPLACE(where[lane], old, new));                       \
                olds[lane] = old;                                                            \
            }                                                                                \
        }                                                                                    \
    })
