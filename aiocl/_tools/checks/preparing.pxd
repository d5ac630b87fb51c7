cimport cython

from aiocl._scheduler.graph.command cimport Command as _Command


@cython.final
cdef class Preparers:
    cdef object _allows_callbacks, _user_events, _let_go_at
    cdef set _behind_functions
    cdef public bint may_prepare

    cpdef added(self, _Command command, edges)
