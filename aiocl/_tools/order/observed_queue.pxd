from aiocl._tools.order.queues cimport QueueOrder


cdef class ObservedQueue(QueueOrder):
    cdef public object link, own, shared, own_ends, last_added, last_finish, since_finish
    cdef public dict gates_behind
    cdef object _known_through, _shuffled_through

    cpdef note_known_through(self, serial)
