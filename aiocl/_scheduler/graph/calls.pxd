cdef class Calls:
    cdef object _choices, _semantics, _delay, _delayed, _round
    cdef readonly dict registered, destructors, at_close, in_turn, running, turns
    cdef readonly object at_once, here, at_next_wait, dropped
    cdef public Py_ssize_t blocked
    cdef public bint set_off_by_user
