from aiocl._core.machine cimport Watcher


cdef class Watch:
    # The base of what observes a launch: a subclass fills in the functions.
    cdef Watcher watcher
