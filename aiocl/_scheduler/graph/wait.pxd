cdef class Wait:
    cdef public object commands, queue, site, scope, call
    cdef public bint blocks_thread, satisfied
