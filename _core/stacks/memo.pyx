"""Remembers an answer for each Python stack that it is asked from. memo.pyi documents this."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdlib cimport getenv

include "frames.pxi"

cdef enum:
    DEEPEST = 128  # A stack with more frames that count is not remembered.

cdef struct Position:
    void *code
    Py_ssize_t instruction


cdef class StackMemo:
    cdef object answer, kinds
    cdef Py_ssize_t last_kind, most_of_last_kind, most_stacks
    cdef bytes variable
    cdef dict known

    def __init__(self, answer, kinds, last_kind, most_of_last_kind, variable, most_stacks):
        self.answer, self.kinds, self.last_kind = answer, kinds, last_kind
        self.most_of_last_kind, self.most_stacks = most_of_last_kind, most_stacks
        self.variable, self.known = variable.encode(), {}

    def ask(self):
        cdef Position[DEEPEST] positions
        cdef Py_ssize_t i, count = 0, wanted = self.most_of_last_kind
        cdef long kind
        frame = current_frame()
        while frame is not None and wanted:
            code = code_of(frame)
            if kind := kind_of(self.kinds, code):
                if count == DEEPEST:
                    return self.answer()
                positions[count] = Position(<void *>code, instruction_of(frame))
                count += 1
                wanted -= kind == self.last_kind
            frame = caller_of(frame)
        cdef const char *setting = getenv(self.variable)
        stack = PyBytes_FromStringAndSize(<char *>positions, count * sizeof(Position))
        key = stack if setting == NULL else (stack, <bytes>setting)
        if (entry := self.known.get(key)) is None:
            if len(self.known) >= self.most_stacks:
                self.known.clear()
            # The entry holds the code objects, so that no others can get their addresses.
            codes = [<object>positions[i].code for i in range(count)]
            entry = self.known[key] = self.answer(), codes
        return (<tuple>entry)[0]
