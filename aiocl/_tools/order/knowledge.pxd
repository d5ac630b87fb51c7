cimport cython

cdef object _set_own_ends


@cython.final
cdef class Knowledge:
    cdef public tuple shared
    cdef public Py_ssize_t open_contexts

    @cython.locals(ends=dict)
    cpdef tuple own(self)

    @cython.locals(before=dict, other=Knowledge)
    cpdef set_own(self, edge)
