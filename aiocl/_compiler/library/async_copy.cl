// The group's work-items share the copy and do it at once; wait_group_events is then a barrier.

// The specification has three-component vectors copied as if they had four.
#if N == 3
#define element JOIN(T, 4)
#else
#define element gentype
#endif

#define COPIES(to_space, from_space, to_index, from_index)                                    \
    BUILTIN event_t async_work_group_strided_copy(to_space gentype *to,                       \
                                                  const from_space gentype *from,             \
                                                  size_t count, size_t stride, event_t event) { \
        for (size_t i = local_linear_id(); i < count; i += local_linear_size())               \
            ((to_space element *)to)[to_index] = ((const from_space element *)from)[from_index]; \
        return event;                                                                         \
    }                                                                                         \
    BUILTIN event_t async_work_group_copy(to_space gentype *to, const from_space gentype *from, \
                                          size_t count, event_t event) {                      \
        return async_work_group_strided_copy(to, from, count, 1, event);                      \
    }
COPIES(local, global, i, i * stride)
COPIES(global, local, i * stride, i)
#undef element

BUILTIN void prefetch(const global gentype *p, size_t count) {}
