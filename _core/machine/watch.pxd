from aiocl._core.machine.state cimport Watcher


cdef class Watch:
    # The base of what observes a launch: a subclass fills in the functions.
    cdef Watcher watcher
