# The C side of `Watch` and `Listener`, for the modules that subclass them or call their hooks.

from aiocl._core.machine.state cimport TapHooks, WatchHooks


cdef class Watch:
    # A subclass fills in every one of the hooks.
    cdef WatchHooks hooks


cdef class Listener:
    cdef TapHooks *hooks  # A subclass sets this.
