from aiocl._scheduler.graph.command cimport Command as _Command


cdef class QueueOrder:
    cdef public bint out_of_order
    cdef public object last_gate
    cdef object _since_marker

    cpdef tuple add(self, _Command command, after_all)
