from aiocl._scheduler.graph.command cimport Command
from aiocl._scheduler.graph.observers cimport Observers


cdef class Graph:
    cdef object _choices, _calls, _on_failure, _failure_spreads, _queue_after_failure
    cdef Observers _observers
    cdef bint _needs_flush, _starts_promptly, _overtakes_callbacks
    cdef readonly dict pending
    cdef readonly object ready, ending
    cdef public list garbage

    cpdef _move(self, Command command, state)
    cpdef bint is_free_to_start(self, Command command) except -1
    cpdef ran_at_once(self, Command command, after_all)
