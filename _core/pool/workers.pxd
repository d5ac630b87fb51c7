from libc.stdint cimport int64_t


ctypedef bint (*Step)(Strand *strand, int64_t budget) noexcept nogil


cdef struct Work:
    Step step  # works on one strand for about `budget` ns; true when the strand has ended
    void *task  # the subclass's own description of the work
    int64_t width  # how many strands could be kept busy
    int64_t least_cost  # in ns, as a budget counts them
    int stop
    int stopped
    int worker
    int strands_left
    int64_t started_ns
    int64_t ended_ns
    void *job
    Work *next


cdef struct Strand:
    # A share of a job that one thread at a time advances.
    Work *work
    void *state  # what `step` keeps between slices; it frees this when the strand ends
    Strand *next


cdef class Job:
    cdef Work work
    cdef Strand first
    cdef Strand *others
    cdef bint in_use
    cdef public object owner

    cdef int claim(self) except -1
