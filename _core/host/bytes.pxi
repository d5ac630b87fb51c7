# Copies and compares bytes of the host's memory, which the program may have freed.

import os

from libc.errno cimport EFAULT
from posix.mman cimport MADV_DONTNEED, madvise

from aiocl._core.pool.transfer cimport FEWEST_SHARED_BYTES

cdef extern from "<dlfcn.h>":
    void *RTLD_DEFAULT
    void *dlsym(void *library, const char *name)

cdef extern from "<unistd.h>":
    void *sbrk(int increment)

cdef enum Action:
    COPY
    UPDATE
    COMPARE
    SPOIL
    FIND_UNSPOILT

cdef enum:
    BLOCK = 4096  # `UPDATE` and `COMPARE` look at this many bytes at a time

# These exist only in a program that was built with AddressSanitizer.
ctypedef void *(*RegionFunction)(const char *start, size_t size) noexcept
cdef RegionFunction asan_forbid = <RegionFunction>dlsym(RTLD_DEFAULT, "__asan_poison_memory_region")
cdef RegionFunction asan_allow = <RegionFunction>dlsym(
    RTLD_DEFAULT, "__asan_unpoison_memory_region"
)
cdef RegionFunction asan_forbids = <RegionFunction>dlsym(RTLD_DEFAULT, "__asan_region_is_poisoned")


cdef struct Cursor:
    # Where the bytes of a `Keeping` are. It only moves forwards.
    const int64_t *layout  # the range that it has reached, or NULL if the bytes are not packed
    int64_t address  # of that range's first byte; or else what to add to a host address


cdef struct Task:
    Action action
    const int64_t *ranges
    Py_ssize_t count
    Cursor one, other
    int64_t found  # the address at which a search ended, or -1
    bint is_freed


cdef Cursor cursor_of(Keeping keeping) noexcept:
    cdef Cursor cursor = Cursor(NULL, keeping.address)
    if keeping.layout:
        cursor.layout = sets.first_pair(keeping.layout)
    return cursor


cdef char *seek(Cursor *cursor, int64_t address) noexcept:
    if cursor.layout == NULL:
        return <char *>(address + cursor.address)
    while cursor.layout[1] <= address:
        cursor.address += cursor.layout[1] - cursor.layout[0]
        cursor.layout += 2
    return <char *>(cursor.address + address - cursor.layout[0])


cdef void work_through(void *argument) noexcept:
    cdef Task *task = <Task *>argument
    cdef int64_t start, size
    cdef Py_ssize_t i
    cdef char *one
    cdef char *other
    for i in range(task.count):
        start, size = task.ranges[2 * i], task.ranges[2 * i + 1] - task.ranges[2 * i]
        one, other = seek(&task.one, start), seek(&task.other, start)
        if asan_forbids != NULL and (asan_forbids(one, size) or asan_forbids(other, size)):
            task.is_freed = True
        elif task.action == COPY:
            memcpy(one, other, size)
        elif task.action == SPOIL:
            fill_with_garbage(start, start + size)
        elif task.action == FIND_UNSPOILT:
            task.found = -1 if is_garbage(start, start + size) else start
        else:
            task.found = look_for_change(one, other, start, size, task.action == UPDATE)
        if task.is_freed or task.found >= 0:
            return


cdef int64_t look_for_change(
    char *one, const char *other, int64_t start, int64_t size, bint mends
) noexcept:
    cdef int64_t count, at = 0
    while at < size:
        count = min(<int64_t>BLOCK, size - at)
        if memcmp(one + at, other + at, count):
            if not mends:
                while count > 1 and one[at] == other[at]:  # Another thread may change it back.
                    at, count = at + 1, count - 1
                return start + at
            memcpy(one + at, other + at, count)
        at += count
    return -1


cdef bint work_in_halves(Task *task) noexcept:
    """Use two threads for one long range, as a plain transfer does. False if memory is missing."""
    cdef int64_t start = task.ranges[0], end = task.ranges[1]
    cdef int64_t[3] borders = [start, (start + end) // 2, end]
    cdef Task first = task[0], second = task[0]
    first.ranges, second.ranges = borders, borders + 1
    cdef bint is_there = both_without_crashing(work_through, &first, &second)
    task.found = first.found if first.found >= 0 else second.found
    return is_there and not (first.is_freed or second.is_freed)


cdef object perform(Action action, bytes ranges, Keeping one, Keeping other):
    """Call `take_faults` first."""
    cdef Task task
    task.ranges, task.count = sets.first_pair(ranges), len(ranges) // 16
    task.action, task.one, task.other = action, cursor_of(one), cursor_of(other)
    task.found, task.is_freed = -1, False
    if task.count == 1 and task.ranges[1] - task.ranges[0] >= FEWEST_SHARED_BYTES:
        task.is_freed = not work_in_halves(&task)
    elif task.count:
        task.is_freed = not without_crashing(work_through, &task) or task.is_freed
    if task.is_freed:
        raise OSError(EFAULT, os.strerror(EFAULT))
    return None if task.found < 0 else task.found


cpdef copy(bytes ranges, Keeping target, Keeping source):
    take_faults()
    perform(COPY, ranges, target, source)


def update(bytes ranges not None, Keeping target not None, Keeping source not None):
    take_faults()
    perform(UPDATE, ranges, target, source)


cpdef first_difference(bytes ranges, Keeping one, Keeping other):
    take_faults()
    return perform(COMPARE, ranges, one, other)


def spoil(bytes ranges not None):
    take_faults()
    perform(SPOIL, ranges, AT_HOME, AT_HOME)


cpdef bint is_spoilt(bytes ranges) except -1:
    take_faults()
    return perform(FIND_UNSPOILT, ranges, AT_HOME, AT_HOME) is None


cdef void tell_sanitizer(bytes ranges, RegionFunction tell) except *:
    cdef const int64_t *pair = sets.first_pair(ranges)
    while tell != NULL and pair < sets.after_last_pair(ranges):
        tell(<char *>pair[0], pair[1] - pair[0])
        pair += 2


cdef void read_size_of_chunk(void *address) noexcept:
    (<size_t *>address)[0] = ((<size_t **>address)[0] - 1)[0] & ~<size_t>7


cpdef bint is_top_of_heap(size_t address) except -1:
    # glibc keeps a block's size in the word before it, and counts from two words before it.
    cdef size_t size = address, end = <size_t>sbrk(0)
    if address % 16 or address >= end or asan_forbids != NULL:
        return False
    take_faults()
    return without_crashing(read_size_of_chunk, &size) and address - 16 + size == end


def discard(size_t start, size_t end):
    if madvise(<void *>start, end - start, MADV_DONTNEED):
        PyErr_SetFromErrno(OSError)
