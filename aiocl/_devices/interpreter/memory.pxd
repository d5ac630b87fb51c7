cdef class HostMemory:
    cdef public object block, pointer


cpdef pointer_to(place)
