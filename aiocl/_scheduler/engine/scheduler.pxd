from aiocl._scheduler.engine.dispatch cimport Dispatcher
from aiocl._scheduler.graph.calls cimport Calls as _Calls
from aiocl._scheduler.graph.choices cimport Choices as _Choices
from aiocl._scheduler.graph.command cimport Command as _Command
from aiocl._scheduler.graph.graph cimport Graph as _Graph
from aiocl._scheduler.graph.observers cimport Observers as _Observers
from aiocl._scheduler.graph.scope_state cimport Awaited as _Awaited


cdef class Scheduler:
    cdef readonly _Graph graph
    cdef readonly _Calls calls
    cdef readonly _Choices choices
    cdef readonly _Observers observers
    cdef readonly _Awaited idleness
    cdef readonly object adapter, semantics, root, timers, runners, functions, builder
    cdef readonly object pool, wake, waits, sleepers
    cdef readonly bint closed
    cdef public object locate, interruption, breakage
    cdef Dispatcher _dispatcher
    cdef list _afterwards
    cdef object __weakref__

    cdef _submit(self, _Command command, wait_for, after_all)
