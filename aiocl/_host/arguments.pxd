cdef _exactly(data, size)
