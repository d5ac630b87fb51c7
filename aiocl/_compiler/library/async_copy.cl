// The group's work-items share the copy and do it at once; wait_group_events is then a barrier.
// In a checked kernel, the watch takes these stores back, and makes them again at the wait.

// The specification has three-component vectors copied as if they had four.
#if N == 3
#define element JOIN(T, 4)
#else
#define element gentype
#endif

#if CHECKED
#define BEGIN(way) \
    event = NOTE(way, (ulong)to, (ulong)from, count, stride, event, sizeof(element), N == 3)
#else
#define BEGIN(way)
#endif

#define COPIES(way, to_space, from_space, to_index, from_index)                               \
    BUILTIN event_t async_work_group_strided_copy(to_space gentype *to,                       \
                                                  const from_space gentype *from,             \
                                                  size_t count, size_t stride, event_t event) { \
        BEGIN(way);                                                                           \
        for (size_t i = local_linear_id(); i < count; i += local_linear_size())               \
            ((to_space element *)to)[to_index] = ((const from_space element *)from)[from_index]; \
        NOTE(copied);                                                                         \
        return event;                                                                         \
    }                                                                                         \
    BUILTIN event_t async_work_group_copy(to_space gentype *to, const from_space gentype *from, \
                                          size_t count, event_t event) {                      \
        return async_work_group_strided_copy(to, from, count, 1, event);                      \
    }
COPIES(copy_in, local, global, i, i * stride)
COPIES(copy_out, global, local, i * stride, i)
#undef element

BUILTIN void prefetch(const global gentype *p, size_t count) {}
