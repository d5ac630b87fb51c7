# The C side of `Watch`, for the modules that subclass it or call its hooks.

from aiocl._core.machine.state cimport WatchHooks


cdef class Watch:
    # A subclass fills in every one of the hooks.
    cdef WatchHooks hooks
