cdef _check_dimensions(dimensions)
cdef _note_launch(function, handle)
