// The sub-group functions that have no gentype: queries, barriers, votes and ballots.
#include "sub_group.h"

HELPER uint sub_groups_in(uint items) { return (items + FULL_SIZE - 1) >> __builtin_ctz(FULL_SIZE); }

BUILTIN uint get_sub_group_size(void) { return own_size(); }
BUILTIN uint get_max_sub_group_size(void) { return largest_size(); }
BUILTIN uint get_num_sub_groups(void) { return sub_groups_in(local_linear_size()); }
BUILTIN uint get_enqueued_num_sub_groups(void) { return sub_groups_in(enqueued_group_size()); }
BUILTIN uint get_sub_group_id(void) { return (uint)local_linear_id() >> __builtin_ctz(FULL_SIZE); }
BUILTIN uint get_sub_group_local_id(void) { return own_id(); }

BUILTIN void sub_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    NOTE(sub_group_barrier, flags, scope);
    TOGETHER();
    __aiocl_sub_group_part();
    if (scope == memory_scope_device || scope == memory_scope_all_devices)
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
}
BUILTIN void sub_group_barrier(cl_mem_fence_flags flags) {
    sub_group_barrier(flags, memory_scope_sub_group);
}

#define LOGICAL(key)                                                                         \
    BUILTIN int sub_group_non_uniform_reduce_logical_##key(int predicate) {                  \
        return COMBINED(reduce, key, 32, predicate != 0) & 1;                                \
    }                                                                                        \
    BUILTIN int sub_group_non_uniform_scan_inclusive_logical_##key(int predicate) {          \
        return COMBINED(inclusive, key, 32, predicate != 0) & 1;                             \
    }                                                                                        \
    BUILTIN int sub_group_non_uniform_scan_exclusive_logical_##key(int predicate) {          \
        return COMBINED(exclusive, key, 32, predicate != 0) & 1;                             \
    }                                                                                        \
    BUILTIN int sub_group_clustered_reduce_logical_##key(int predicate, uint cluster_size) { \
        NOTE_CLUSTER(cluster_size);                                                          \
        return CLUSTERED(reduce, key, 32, predicate != 0, cluster_size) & 1;                 \
    }
LOGICAL(and)
LOGICAL(or)
LOGICAL(xor)

#define VOTE(name, key)                                               \
    BUILTIN int sub_group_non_uniform_##name(int predicate) {         \
        return sub_group_non_uniform_reduce_logical_##key(predicate); \
    }                                                                 \
    BUILTIN int sub_group_##name(int predicate) {                     \
        TOGETHER();                                                   \
        return sub_group_non_uniform_##name(predicate);               \
    }
VOTE(all, and)
VOTE(any, or)

BUILTIN int sub_group_elect(void) { return own_id() == first_active_id(); }

// A ballot has a bit for each sub-group local id, and lowering drops the words that nothing uses.

#define EACH_WORD(F, ...) \
    ((uint4)(F(0, __VA_ARGS__), F(1, __VA_ARGS__), F(2, __VA_ARGS__), F(3, __VA_ARGS__)))
#define BIT_IN_WORD(word, bit, id) (((bit) & ((id) / 32 == word)) << (id) % 32)
#define BALLOT_WORD(word, ...) COMBINED(reduce, or, 32, BIT_IN_WORD(word, __VA_ARGS__))
#define WORD_BELOW(word, id) ((id) >= 32 * (word + 1) ? ~0u : (id) < 32 * word ? 0 : ~(~0u << (id) % 32))

HELPER uint4 ids_below(uint id) { return EACH_WORD(WORD_BELOW, id); }

HELPER uint count_bits(uint4 bits) {
    bits = __builtin_elementwise_popcount(bits);
    return bits.x + bits.y + bits.z + bits.w;
}

HELPER int bit_of(uint4 bits, uint id) {
    uint word = id < 64 ? (id < 32 ? bits.x : bits.y) : (id < 96 ? bits.z : bits.w);
    return word >> id % 32 & 1;
}

BUILTIN uint4 sub_group_ballot(int predicate) {
    return EACH_WORD(BALLOT_WORD, (uint)(predicate != 0), own_id());
}

BUILTIN int sub_group_inverse_ballot(uint4 value) {
    NOTE(inverse_ballot, value.x, value.y, value.z, value.w);
    return bit_of(value, own_id());
}

BUILTIN int sub_group_ballot_bit_extract(uint4 value, uint index) {
    return UNLESS(index >= own_size(), NO_SUCH_LANE, int, bit_of(value, index));
}

BUILTIN uint4 get_sub_group_eq_mask(void) { return EACH_WORD(BIT_IN_WORD, 1u, own_id()); }
BUILTIN uint4 get_sub_group_lt_mask(void) { return ids_below(own_id()); }
BUILTIN uint4 get_sub_group_le_mask(void) { return ids_below(own_id() + 1); }
BUILTIN uint4 get_sub_group_ge_mask(void) { return ids_below(largest_size()) & ~get_sub_group_lt_mask(); }
BUILTIN uint4 get_sub_group_gt_mask(void) { return ids_below(largest_size()) & ~get_sub_group_le_mask(); }

BUILTIN uint sub_group_ballot_bit_count(uint4 value) {
    return count_bits(value & ids_below(largest_size()));
}
BUILTIN uint sub_group_ballot_inclusive_scan(uint4 value) {
    return count_bits(value & get_sub_group_le_mask());
}
BUILTIN uint sub_group_ballot_exclusive_scan(uint4 value) {
    return count_bits(value & get_sub_group_lt_mask());
}

BUILTIN uint sub_group_ballot_find_lsb(uint4 value) {
    ulong2 bits = as_ulong2(value & ids_below(largest_size()));
    uint id = bits.x ? __builtin_ctzg(bits.x, 64) : 64 + __builtin_ctzg(bits.y, 64);
    return UNLESS(!(bits.x | bits.y), EMPTY_BALLOT, uint, id);
}

BUILTIN uint sub_group_ballot_find_msb(uint4 value) {
    ulong2 bits = as_ulong2(value & ids_below(largest_size()));
    uint id = bits.y ? 127 - __builtin_clzg(bits.y, 64) : 63 - __builtin_clzg(bits.x, 64);
    return UNLESS(!(bits.x | bits.y), EMPTY_BALLOT, uint, id);
}
