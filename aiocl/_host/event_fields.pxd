cdef class EventFields:
    cdef public object context, queue, _command, _capture, _done_callbacks
