cdef class Footprints:
    cdef dict _recent
    cdef object _signatures, _arrays, _array_numbers, _programs

    cpdef of_launch(self, launch)
    cpdef of_other(self, operation)
    cdef _array_number(self, owner)
