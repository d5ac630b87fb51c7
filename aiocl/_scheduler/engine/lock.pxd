cdef object _acquire, _release, _is_collector_on, _stop_collector, _start_collector
cdef bint _in_transaction, _owes_collector
