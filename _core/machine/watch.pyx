"""The base classes of what can observe a launch: its memory accesses, and its taps.

They lie between `launch`, which calls the hooks, and `shadow` and `taps`, which implement them, so
that none of those imports another.
"""


cdef class Watch:
    pass


cdef class Listener:
    pass
