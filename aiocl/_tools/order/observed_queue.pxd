cimport cython

from aiocl._tools.order.queues cimport QueueOrder


@cython.final
cdef class ObservedQueue(QueueOrder):
    cdef public object link, own_ends, last_added, last_finish, since_finish
    cdef public tuple own, shared
    cdef public dict gates_behind
    cdef object _known_through, _shuffled_through

    cpdef note_known_through(self, serial)
