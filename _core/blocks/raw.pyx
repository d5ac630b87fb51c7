"""Blocks of memory and their addresses. raw.pyi documents this."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_FillInfo, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memmove
from posix.mman cimport MADV_HUGEPAGE, madvise
from posix.unistd cimport _SC_PAGESIZE, sysconf

# From this size on, a block asks for huge pages, which spare a kernel many misses in the TLB.
cdef size_t LARGE_BYTES = 4 << 20


cdef class Block:
    cdef readonly uintptr_t address
    cdef size_t size

    def __cinit__(self, size_t size):
        with nogil:
            self.address = <uintptr_t>calloc(max(size, <size_t>1), 1)
        if not self.address:
            raise MemoryError
        self.size = size
        cdef size_t to_page = -self.address % <size_t>sysconf(_SC_PAGESIZE)
        if size >= LARGE_BYTES:
            madvise(<void *>(self.address + to_page), size - to_page, MADV_HUGEPAGE)

    def __dealloc__(self):
        free(<void *>self.address)

    def __getbuffer__(self, Py_buffer *view, int flags):
        PyBuffer_FillInfo(view, self, <void *>self.address, self.size, False, flags)


def address_of(memory):
    cdef Py_buffer view
    PyObject_GetBuffer(memory, &view, PyBUF_STRIDES)
    cdef uintptr_t address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


def copy_bytes(uintptr_t target, uintptr_t source, size_t size):
    with nogil:
        memmove(<void *>target, <void *>source, size)


def load_word(uintptr_t address):
    cdef uint64_t word
    memcpy(&word, <void *>address, sizeof(word))  # The program may not have aligned it.
    return word


def load_words(uintptr_t address, size_t count):
    cdef uint64_t word
    cdef size_t i
    cdef list words = []
    for i in range(count):
        memcpy(&word, <void *>(address + i * sizeof(word)), sizeof(word))
        words.append(word)
    return tuple(words)


def store_word(uintptr_t address, uint64_t word):
    memcpy(<void *>address, &word, sizeof(word))
