cimport cython

from aiocl._icd.handles cimport Handle


cdef class _Reader:
    cdef Py_ssize_t _at

    cdef read(self, tuple words)


cdef class _HandleReader(_Reader):
    cdef object _kind, _function
    cdef dict _live

    @cython.locals(handle=Handle)
    cdef read(self, tuple words)


cdef class _Converter(_Reader):
    cdef object _convert

    cdef read(self, tuple words)


cdef class _EntryPoint:
    cdef object _function, _implementation, _deliver, _errcode
    cdef list _readers

    @cython.locals(reader=_Reader)
    cdef call(self, tuple words)


cdef _wait_list(function, count, array)
