cimport cython

from aiocl._core.order.history cimport Use as _Use
from aiocl._core.order.timeline cimport Step as _Step, Timeline
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._tools.checks.host cimport HostChecks
from aiocl._tools.checks.memories cimport Memories
from aiocl._tools.checks.results cimport Results


cdef class _Work:
    cdef public object uses, mapped, parts
    cdef public bint has_svm, lost_svm


cdef class CommandChecks:
    cdef readonly Memories _memories
    cdef public HostChecks host
    cdef readonly object _steps
    cdef Timeline _timeline
    cdef object _sub_buffers, _report, _find_svm, _settings, _rules, _mappings
    cdef object _variables
    cdef bint _exact
    cdef public Results results
    cdef dict _work
    cdef public dict running
    cdef public object on_change

    cpdef added(self, _Command command, edges)

    @cython.locals(work=_Work, use=_Use)
    cdef _expect(self, _Command command)

    @cython.locals(work=_Work, command=_Command)
    cpdef ended(self, _Step step)
    cdef _note_accesses(self, _Command command, _Work work)

    @cython.locals(command=_Command)
    cdef _find_conflicts(self, _Step step, _Work work)
