cimport cython

from aiocl._scheduler.graph.command cimport Command
from aiocl._scheduler.graph.wait cimport Wait


cdef class Observer:
    cpdef command_added(self, Command command, wait_for, after_all)
    cpdef command_ended(self, Command command)
    cpdef ran_at_once(self, Command command, after_all)
    cpdef transfer_starting(self, Command command, job)
    cpdef waited_at_once(self, Wait wait)


cdef class Observers(Observer):
    cdef readonly bint sees_every_step, need_every_status, needs_wait_sites
    cdef readonly bint hear_commands, hear_statuses, hear_launches, hear_waits, hear_memory
    cdef readonly bint hear_transfers, hear_arguments
    cdef list _of_commands, _of_waits, _of_transfers
    cdef dict __dict__  # for the hooks that `add` sets

    @cython.locals(member=Observer)
    cpdef command_added(self, Command command, wait_for, after_all)

    @cython.locals(member=Observer)
    cpdef command_ended(self, Command command)

    @cython.locals(member=Observer)
    cpdef ran_at_once(self, Command command, after_all)

    @cython.locals(member=Observer)
    cpdef transfer_starting(self, Command command, job)

    @cython.locals(member=Observer)
    cpdef waited_at_once(self, Wait wait)
