from aiocl._host.launcher cimport Launcher
from aiocl._scheduler.engine.scheduler cimport Scheduler as _Scheduler

cdef object _KERNEL


cdef class Submitter:
    # The public attributes are in the subclass's `__dict__`, where a user's mock can restore them.
    cdef readonly _Scheduler _scheduler
    cdef readonly object _maker, _scope, _backend, _state

    cdef _enqueue_kernel(
        self, Launcher kernel, global_size, local_size, args, offset, capture_printf, wait_for,
        label
    )
    cpdef _submit(self, command, wait_for, after_all=*)
    cpdef _command(self, kind, operation, label)
    cpdef _enqueue(self, kind, operation, wait_for, label)
