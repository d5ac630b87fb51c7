# Reads Python's frames through the C API, which is several times as quick as their attributes.

from cpython.dict cimport PyDict_GetItemWithError
from cpython.object cimport PyObject
from cpython.ref cimport Py_DECREF

cdef extern from "Python.h":
    ctypedef struct PyCodeObject:
        PyObject *co_filename

    PyObject *PyEval_GetFrame "(PyObject *)PyEval_GetFrame"()
    PyObject *PyFrame_GetBack "(PyObject *)PyFrame_GetBack"(void *frame)
    object PyFrame_GetCode "(PyObject *)PyFrame_GetCode"(void *frame)
    int PyFrame_GetLasti(void *frame)


cdef inline current_frame():
    """None if only compiled code is running on this thread."""
    cdef PyObject *frame = PyEval_GetFrame()
    return None if frame == NULL else <object>frame


cdef inline caller_of(frame):
    cdef PyObject *found = PyFrame_GetBack(<void *>frame)
    if found == NULL:
        return None
    caller = <object>found
    Py_DECREF(caller)  # It came with a reference of its own.
    return caller


cdef inline code_of(frame):
    return PyFrame_GetCode(<void *>frame)


cdef inline int instruction_of(frame) noexcept:
    return PyFrame_GetLasti(<void *>frame)


cdef inline kind_of(kinds, code):
    """`kinds` is a dict, which may work out an entry that it lacks."""
    file = <object>(<PyCodeObject *>code).co_filename
    cdef PyObject *known = PyDict_GetItemWithError(kinds, file)
    return kinds[file] if known == NULL else <object>known
