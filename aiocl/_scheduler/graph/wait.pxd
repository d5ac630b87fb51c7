cdef class Wait:
    cdef public object commands, queue, site, call
    cdef object _root
    cdef public bint blocks_thread, satisfied
