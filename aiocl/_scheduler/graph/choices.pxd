cdef class Choices:
    cdef readonly object semantics
    cdef public object chooser
    cdef public bint deterministic
    cdef readonly bint holds_early_callbacks
    cdef bint _commands_in_order, _callbacks_in_order, _shuffles_groups
