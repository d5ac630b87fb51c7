cimport aiocl._scheduler.graph.observers as scheduling
cimport aiocl._tools.order.listener as orders
from aiocl._core.order.timeline cimport Learning, Step as _Step, Timeline
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.wait cimport Wait as _Wait


cdef class Follower(scheduling.Observer):
    cpdef added(self, _Command command, edges)
    cpdef ended(self, _Step step)


cdef class Steps(orders.Listener):
    cdef readonly bint needs_certainty
    cdef Follower _follower
    cdef object _ordering
    cdef Learning _learning
    cdef public Timeline timeline

    cpdef command_began(self, _Command command, edges)
    cpdef command_done(self, _Command command, edges)
    cpdef wait_began(self, id, _Wait wait, edges)
    cpdef wait_done(self, id, _Wait wait, edges)
    cdef _add(self, id, edges)
