cdef class Route:
    cdef public object target, source


cdef class Observer:
    pass


cdef class Observers(Observer):
    cdef readonly bint sees_every_step, need_every_status, hear_commands, hear_statuses
    cdef readonly bint hear_launches, hear_waits, hear_memory, hear_transfers, hear_arguments
    cdef dict __dict__  # for the hooks, which `add` sets
