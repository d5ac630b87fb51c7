# What a new kind of job needs to know. It subclasses `Job`, and fills in `work.step` and
# `work.task`, and also `work.width` and `work.least_cost` if it can be large. Workers use the C
# structs alone, because they do not hold the GIL.

from libc.stdint cimport int64_t


# Runs one slice: works on a strand for about `budget` nanoseconds, and says whether it has ended.
ctypedef bint (*Step)(Strand *strand, int64_t budget) noexcept nogil


cdef struct Work:
    # The part of a job that workers see.
    Step step
    void *task  # the subclass's own description of the work
    int64_t width  # how many strands the job could keep busy
    int64_t least_cost  # the least budget that the whole job needs
    int stop  # set to ask every strand to end early
    int stopped  # set by a strand that did end early
    int worker  # the one that ran the latest slice, or -1
    int strands_left
    int64_t started_ns
    int64_t ended_ns
    void *job  # the `Job` that holds this struct
    Work *next  # in the pool's list of finished work


cdef struct Strand:
    # One thread's share of a job. Each of its slices may run on a different thread.
    Work *work
    void *state  # what `step` keeps between slices; `step` frees it when the strand ends
    Strand *next  # in its line


cdef struct Line:
    # The strands of one `Share` that wait for a worker.
    Strand *first
    Strand *last
    Line *next  # in the pool's round


cdef class Share:
    cdef Line line


cdef class Job:
    cdef bint is_brief  # It is sure to end before a sleeping thread could wake.
    cdef Work work
    cdef Strand first  # the only strand that `run` advances
    cdef Strand *others  # the strands that a pool adds
    cdef bint in_use  # it is running, has been submitted, or has ended
    cdef Share share  # keeps its line alive for the workers
    cdef public object owner

    cpdef bint fits(self, int64_t budget) noexcept
    cpdef bint run(self, int64_t budget) except -1
    cdef bint run_slice(self, int64_t budget) noexcept nogil
    cdef int claim(self) except -1
