cimport cython

cimport aiocl._scheduler.graph.observers as scheduling
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.wait cimport Wait as _Wait
from aiocl._tools.order.knowledge cimport Knowledge
from aiocl._tools.order.listener cimport Listener
from aiocl._tools.order.observed_queue cimport ObservedQueue


cdef class Ordering(scheduling.Observer):
    cdef readonly bint needs_wait_sites
    cdef bint _needs_certainty
    cdef Listener _listener
    cdef object _limit, _last_learnt
    cdef Knowledge _knowledge
    cdef dict _queues, _commands, _waits, _wait_edges, _followers, _inner_waits

    @cython.locals(queue=ObservedQueue)
    cpdef ran_at_once(self, _Command command, after_all)

    @cython.locals(queue=ObservedQueue, earlier=_Command)
    cpdef command_added(self, _Command command, wait_for, after_all)

    @cython.locals(edges=list)
    cpdef command_ended(self, _Command command)

    @cython.locals(earlier=tuple, ends=dict, own=tuple, new_own=tuple, new_shared=tuple)
    cdef _enqueue(self, _Command command, ObservedQueue queue, list edges, after_all)

    # With a C type, the methods of `knowledge` could not be passed as values.
    @cython.locals(knowledge=object)
    cpdef call_started(self, call)
    cpdef waited_at_once(self, _Wait wait)

    @cython.locals(command=_Command, own=tuple)
    cdef _begin_wait(self, id, _Wait wait, list edges)
    cdef _end_wait(self, id, _Wait wait, list edges, left_out)

    @cython.locals(queue=ObservedQueue)
    cdef _note_learnt(self, _Command command)
    cdef _extend_chains(self, id, list edges)


cdef _add_edge(list edges, source, link)
