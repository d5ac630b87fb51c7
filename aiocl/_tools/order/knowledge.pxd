cdef object _set_own_ends


cdef class Knowledge:
    cdef public tuple shared
    cdef public Py_ssize_t open_contexts
