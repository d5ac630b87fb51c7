cimport cython
from libc.stdint cimport int64_t

cimport aiocl._core.host.pages as pages
cimport aiocl._core.ranges.sets as sets
cimport aiocl._scheduler.engine.exiting as scheduling
from aiocl._core.host.borrowing cimport Borrowed as _Borrowed, Borrower
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._tools.checks.preparing cimport Preparers


cdef dict _of_open_contexts


@cython.final
cdef class HostChecks:
    cdef object _view, _memories, _report, _rules, _trips, _lent, _views, _in_place
    cdef bint _may_suppress_transfers, _shares_memory
    cdef public Borrower transfers
    cdef public object stale, suspicions, on_suspicion, on_garbage
    cdef Preparers _preparers
    cdef dict _shifts

    cpdef added(self, _Command command, edges)

    @cython.locals(side=_Borrowed, sides=list)
    cdef _transfer_added(self, _Command command, transfer)

    @cython.locals(side=_Borrowed, width=int64_t, rows=int64_t, slices=int64_t, size=int64_t)
    cdef _Borrowed _side(self, _Command command, place, tuple region, bint is_target)

    @cython.locals(side=_Borrowed)
    cpdef starting(self, _Command command, job)
    cpdef ended(self, _Command command, uses)
