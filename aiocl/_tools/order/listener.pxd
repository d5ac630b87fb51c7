cdef class Listener:
    pass
