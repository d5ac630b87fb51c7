from aiocl._scheduler.graph.observers cimport Observers as _Observers

cdef object _new_tuple


cdef class Launcher:
    # The public attributes are in the subclass's `__dict__`, where a user's mock can restore them.
    cdef public object _signature
    cdef public dict _by_device
    cdef public list _arguments
    cdef public tuple _reachable
    cdef list _binders, _locals, _constants
    cdef _Observers _observers
    cdef tuple _last_geometry
    cdef bint _has_images, _several_devices

    cdef list _arguments_set_earlier(self)
    cdef _bind(self, index, value)
    cdef list _bind_all(self, values)
    cpdef tuple _built_for(self, device)
    cpdef _launch(self, device, global_size, local_size, offset, args)
    cpdef _check_index(self, index)
    cpdef _set(self, index, argument)
