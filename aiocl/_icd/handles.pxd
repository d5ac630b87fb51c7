cimport cython

cdef class Addresses:
    cdef public object dispatch_table
    cdef list _fresh
    cdef object _released

    cpdef give_back(self, kind, address)
    cpdef take(self, kind)


cdef class Handle:
    cdef readonly object address
    cdef readonly Py_ssize_t references
    cdef Py_ssize_t _holds, _loans
    cdef tuple _parents

    cpdef hold(self)
    cpdef drop_hold(self)

    @cython.locals(parent=Handle)
    cdef _destroy_if_unused(self)
