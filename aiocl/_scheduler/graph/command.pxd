from aiocl._scheduler.graph.scope_state cimport Work


cdef class Command(Work):
    cdef public object serial, type, name, label, site, queue, executor, operation, job
    cdef public object state, failure, code
    cdef public list waits_on, dependents, follows, followers
    cdef public Py_ssize_t blockers, blockers_in_executor, open_calls
    cdef public object ordered_by, on_end, fill_times, worker
    cdef public object queued_ns, submitted_ns, started_ns, ended_ns
