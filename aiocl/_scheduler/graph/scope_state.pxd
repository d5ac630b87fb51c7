cdef class Awaited:
    cdef public object sleepers


cdef class Work(Awaited):
    cdef public ScopeState scope


cdef class ScopeState:
    cdef public ScopeState parent
    cdef public object site, name, numbers, children, work, share, unobserved, errors
    cdef public object error_callbacks, interrupt, stop_error
    cdef public bint is_ending, stopped_itself, is_closed
    cdef object __weakref__
