cimport aiocl._tools.order.listener as orders
from aiocl._core.order.timeline cimport Learning, Timeline
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.wait cimport Wait as _Wait


cdef class Steps(orders.Listener):
    cdef object _follower, _ordering
    cdef Learning _learning
    cdef public Timeline timeline

    cpdef command_began(self, _Command command, edges)
    cpdef command_done(self, _Command command, edges)
    cpdef wait_began(self, id, _Wait wait)
    cpdef wait_done(self, id, _Wait wait, edges)
    cdef _add(self, id, edges)
