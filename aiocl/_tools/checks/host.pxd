cimport cython

from aiocl._core.host.borrowing cimport Borrowed as _Borrowed, Borrower
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.observers cimport Route as _Route
from aiocl._tools.checks.preparing cimport Preparers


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

    @cython.locals(side=_Borrowed)
    cdef _Borrowed _side(self, _Command command, place, tuple region, bint is_target)

    @cython.locals(side=_Borrowed)
    cpdef starting(self, _Command command, _Route route)
    cpdef ended(self, _Command command, uses)


cdef _place_of_copy(_Borrowed side)
