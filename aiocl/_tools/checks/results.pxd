cimport cython

from aiocl._core.order.history cimport Use as _Use
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._tools.checks.memories cimport Memory


@cython.final
cdef class Results:
    cdef object _report, _strict, _writers
    cdef public object reported
    cdef public bint has_seen_leftovers
    cdef dict _unread

    cpdef read(self, Memory memory)

    @cython.locals(origin=Memory, memory=Memory)
    cpdef copied(self, _Command command, _Use source, _Use target)
