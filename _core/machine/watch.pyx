"""The base class of what can observe a launch's memory accesses.

It lies between `launch`, which calls the hooks, and `shadow`, which implements them, so that
neither imports the other.
"""


cdef class Watch:
    pass
