cimport cython

from aiocl._core.pool.workers cimport Job as _Job
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.graph cimport Graph as _Graph


cdef class Dispatcher:
    cdef _Graph _graph
    cdef object _choices, _calls, _timers, _concluding, _finished_builds, _build_errors
    cdef bint _runs_on_trigger
    cdef Py_ssize_t _reports_due
    cdef readonly object pool, inbox
    cdef readonly Py_ssize_t jobs_in_pool
    cdef public object faults
    cdef public bint holds_builds

    cpdef start_unlinked(self, _Command command, after_all)

    @cython.locals(job=_Job)
    cpdef _attempt(self, _Command command, budget)
    cpdef _conclude(self, _Command command, _Job job, must_end_here)
