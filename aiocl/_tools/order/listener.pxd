from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.wait cimport Wait as _Wait


cdef class Listener:
    cpdef command_began(self, _Command command, edges)
    cpdef wait_began(self, id, _Wait wait, edges)
    cpdef wait_done(self, id, _Wait wait, edges)
    cpdef command_done(self, _Command command, edges)
    cpdef next_command_done(self, _Command command, previous)
