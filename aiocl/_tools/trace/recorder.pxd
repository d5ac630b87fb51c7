cimport aiocl._tools.order.listener as orders
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.wait cimport Wait as _Wait
from aiocl._tools.trace.footprints cimport Footprints


cdef class Recorder(orders.Listener):
    cdef public object limit, locate, log, _keep, _keep_small
    cdef object _ordering, _queue_numbers
    cdef Footprints _footprints
    cdef dict _begun, _edges, _queue_names

    cpdef next_command_done(self, _Command command, previous)
    cpdef command_done(self, _Command command, edges)
    cdef _record(self, _Command command, edges, keep)
    cdef _footprint(self, _Command command)
    cpdef wait_began(self, id, _Wait wait, edges)
    cpdef wait_done(self, id, _Wait wait, edges)


cdef _detail(operation)
