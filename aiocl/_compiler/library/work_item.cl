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

BUILTIN void barrier(cl_mem_fence_flags flags) { __aiocl_barrier(flags); }
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) { __aiocl_barrier(flags); }

BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
    __aiocl_barrier(flags);
    if (scope > memory_scope_work_group) __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

#define ALL_MEMORY (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
BUILTIN void wait_group_events(int count, private event_t *events) { __aiocl_barrier(ALL_MEMORY); }
BUILTIN void wait_group_events(int count, generic event_t *events) { __aiocl_barrier(ALL_MEMORY); }

// GPU code leans on these between groups too, so each is a full fence.
BUILTIN void mem_fence(cl_mem_fence_flags flags) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) { mem_fence(flags); }

BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order,
                                    memory_scope scope) {
    mem_fence(flags);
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
