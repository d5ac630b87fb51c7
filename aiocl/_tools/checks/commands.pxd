cimport cython

cimport aiocl._core.order.history as order
from aiocl._core.order.timeline cimport Step as _Step, Timeline
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._tools.checks.host cimport HostChecks
from aiocl._tools.checks.memories cimport Memories, Memory
from aiocl._tools.checks.results cimport Results
from aiocl._tools.checks.steps cimport Follower


cdef class _Work:
    cdef public list uses
    cdef public object mapped, parts
    cdef public bint has_svm, lost_svm


cdef class CommandChecks(Follower):
    cdef readonly Memories _memories
    cdef public HostChecks host
    cdef readonly object _steps
    cdef Timeline _timeline
    cdef object _sub_buffers, _report, _find_svm, _settings, _rules, _mappings
    cdef object _variables, _locate
    cdef bint _exact, _is_strict
    cdef public Results results
    cdef dict _work
    cdef public dict running
    cdef public object on_change

    cpdef added(self, _Command command, edges)

    @cython.locals(work=_Work, use=order.Use, memory=Memory, uses=list, has_svm=bint)
    cdef _expect(self, _Command command)

    cpdef transfer_starting(self, _Command command, job)

    @cython.locals(work=_Work, command=_Command)
    cpdef ended(self, _Step step)
    cdef _note_accesses(self, _Command command, _Work work)

    @cython.locals(command=_Command, frees=bint)
    cdef _find_conflicts(self, _Step step, _Work work)
