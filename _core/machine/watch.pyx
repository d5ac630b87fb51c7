"""The seam between a launch and whatever checks its memory accesses."""


cdef class Watch:
    pass
