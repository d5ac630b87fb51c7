// The built-ins that have no gentype: work-item queries, barriers, fences and address spaces.

#define QUERY(name) BUILTIN size_t get_##name(uint dimension) { return __aiocl_##name(dimension); }
QUERY(global_id)
QUERY(local_id)
QUERY(group_id)
QUERY(global_size)
QUERY(local_size)
QUERY(enqueued_local_size)
QUERY(num_groups)
QUERY(global_offset)

BUILTIN uint get_work_dim(void) { return __aiocl_work_dim(); }
BUILTIN size_t get_local_linear_id(void) { return local_linear_id(); }

HELPER size_t past_offset(uint dimension) {
    return __aiocl_global_id(dimension) - __aiocl_global_offset(dimension);
}

BUILTIN size_t get_global_linear_id(void) {
    size_t row = past_offset(2) * __aiocl_global_size(1) + past_offset(1);
    return row * __aiocl_global_size(0) + past_offset(0);
}

BUILTIN void barrier(cl_mem_fence_flags flags) {
    NOTE(legacy_barrier, flags);
    __aiocl_barrier();
}
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { barrier(flags); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    NOTE(barrier, flags, scope);
    __aiocl_barrier();
    if (scope > memory_scope_work_group) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

#define WAIT(space)                                                        \
    BUILTIN void wait_group_events(int count, space event_t *events) {     \
        NOTE(wait, count);                                                 \
        for (int i = 0; CHECKED && i < count; i++) NOTE(event, events[i]); \
        __aiocl_barrier();                                                 \
    }
WAIT(private)
WAIT(generic)

// GPU code leans on these between groups too, so each is a full fence.
#define LEGACY_FENCE(name, order)                \
    BUILTIN void name(cl_mem_fence_flags flags) { \
        NOTE(legacy_fence, flags, order);        \
        __atomic_thread_fence(__ATOMIC_SEQ_CST); \
    }
LEGACY_FENCE(mem_fence, memory_order_acq_rel)
LEGACY_FENCE(read_mem_fence, memory_order_acquire)
LEGACY_FENCE(write_mem_fence, memory_order_release)

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
    NOTE(fence, flags, order, scope);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

// Clang turns to_global(p) into a call to __to_global, and likewise for the others.
#define TO_SPACE(space, code)                                                  \
    space void *__to_##space(generic void *p) {                                \
        return __aiocl_address_space((ulong)p) == code ? (space void *)p : 0;  \
    }
TO_SPACE(global, GLOBAL_SPACE)
TO_SPACE(local, LOCAL_SPACE)
TO_SPACE(private, PRIVATE_SPACE)

BUILTIN cl_mem_fence_flags get_fence(const generic void *p) {
    bool is_local = __aiocl_address_space((ulong)p) == LOCAL_SPACE;
    return is_local ? CLK_LOCAL_MEM_FENCE : CLK_GLOBAL_MEM_FENCE;
}
BUILTIN cl_mem_fence_flags get_fence(generic void *p) { return get_fence((const generic void *)p); }
