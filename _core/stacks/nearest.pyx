"""Finds the line of the nearest frame that counts. nearest.pyi documents this."""

include "frames.pxi"


cdef class NearestLine:
    cdef object kinds, usual_kind, otherwise, unknown
    # Finding a line takes a pass over its function, and a loop asks for the same one many times.
    cdef object last_code, last_answer
    cdef int last_instruction

    def __init__(self, kinds, usual_kind, otherwise, unknown):
        self.kinds, self.usual_kind = kinds, usual_kind
        self.otherwise, self.unknown = otherwise, unknown

    def ask(self):
        frame = current_frame()
        while frame is not None:
            code, instruction = code_of(frame), instruction_of(frame)
            if code is self.last_code and instruction == self.last_instruction:
                return self.last_answer
            if kind := kind_of(self.kinds, code):
                if kind != self.usual_kind:
                    return self.otherwise()
                answer = code.co_filename, frame.f_lineno
                self.last_answer, self.last_instruction, self.last_code = answer, instruction, code
                return answer
            frame = caller_of(frame)
        return self.unknown
