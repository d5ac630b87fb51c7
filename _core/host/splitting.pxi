# Makes it cheaper to close the same pages again and again, as a loop of reads does.
#
# To close pages, Linux has to split their mapping in three, and it joins the parts when they open.
# That is over half of the cost. Pages that have other advice than their neighbours stay a mapping
# of their own, and MADV_RANDOM changes nothing but how they are read back from swap.

from posix.mman cimport MADV_NORMAL, MADV_RANDOM

cdef extern from "<sys/auxv.h>":
    enum:
        AT_PHDR
    uintptr_t getauxval(unsigned long type)

cdef enum:
    RECENT_RUNS = 251  # With a prime, arrays of one size that lie in a row all get a slot.

cdef struct Run:
    uintptr_t start, end
    bint is_split_off

cdef Run recent_runs[RECENT_RUNS]


cdef void split_off_if_repeated(uintptr_t start, uintptr_t end) noexcept:
    cdef Run *run = &recent_runs[start % RECENT_RUNS]
    if run.start != start or run.end != end:
        if run.is_split_off:
            madvise(<void *>run.start, run.end - run.start, MADV_NORMAL)
        run[0] = Run(start, end, False)
    # `mremap` refuses a range that has been split. So only the heap will do, which is never moved.
    elif not run.is_split_off and getauxval(AT_PHDR) < start and end <= <uintptr_t>sbrk(0):
        run.is_split_off = not madvise(<void *>start, end - start, MADV_RANDOM)
