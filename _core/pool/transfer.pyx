"""Copies and fills of memory, as jobs. transfer.pyi documents their arguments.

The bytes to write are numbered from 0, row after row, and cut into pieces of about a megabyte. Each
strand takes the next piece from a shared counter. So a large transfer is divided among the workers,
and can be paused or cancelled between pieces, as a kernel can between batches.
"""

from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memmove

from aiocl._core.pool.workers cimport Job, Strand
from aiocl._core.system cimport atomic_load, atomic_add

cdef enum:
    PIECE_BYTES = 1 << 20
    BRIEF_NS = 20_000
    BYTES_PER_NS = 8  # a rough speed, for charging the budget
    ROW_COST = 64  # starting a row takes as long as copying this many bytes


cdef struct Transfer:
    char *target
    const char *source
    int64_t size  # bytes in a row
    int64_t rows  # in each plane of a three-dimensional copy
    int64_t target_pitches[2]
    int64_t source_pitches[2]
    int64_t total  # bytes in all
    int64_t piece  # bytes that a strand takes at a time
    int64_t taken  # bytes that strands have taken so far
    int64_t pattern_size  # 0 for a copy


cdef void fill(char *target, const char *pattern, int64_t block, int64_t size) noexcept nogil:
    """Write the pattern once, then copy what is already filled, in blocks that double."""
    cdef int64_t count, filled = block
    memcpy(target, pattern, block)
    while filled < size:
        count = min(block, size - filled)
        memcpy(target + filled, target, count)
        filled += count
        if filled <= 16384:  # beyond this, the block would not stay in the first-level cache
            block = filled


cdef void write_piece(Transfer *task, int64_t start, int64_t end) noexcept nogil:
    cdef int64_t line = start // task.size, column = start % task.size, row, plane, count
    cdef char *target
    cdef const char *source
    while start < end:
        plane, row = line // task.rows, line % task.rows
        count = min(task.size - column, end - start)
        target = task.target + plane * task.target_pitches[1] + row * task.target_pitches[0]
        source = task.source + plane * task.source_pitches[1] + row * task.source_pitches[0]
        if task.pattern_size:
            fill(target + column, source, task.pattern_size, count)
        else:
            memmove(target + column, source + column, count)
        start += count
        line += 1
        column = 0


cdef bint advance(Strand *strand, int64_t budget) noexcept nogil:
    cdef Transfer *task = <Transfer *>strand.work.task
    cdef int64_t start
    while True:
        start = atomic_add(&task.taken, task.piece)
        if start >= task.total:
            return True
        if atomic_load(&strand.work.stop):
            strand.work.stopped = True
            return True
        write_piece(task, start, min(start + task.piece, task.total))
        if start + task.piece >= task.total:
            return True
        budget -= PIECE_BYTES // BYTES_PER_NS
        if budget <= 0:
            return False


cdef inline int64_t piece_for(int64_t row_bytes) noexcept:
    return min(<int64_t>PIECE_BYTES, row_bytes * (PIECE_BYTES // ROW_COST))


cdef class TransferJob(Job):
    cdef Transfer task
    cdef public bint source_is_ready

    def write_packed(self, uintptr_t address):
        self.task.target = <char *>address
        self.task.target_pitches = [self.task.size, self.task.size * self.task.rows]
        self.stay_near_copy()

    def read_packed(self, uintptr_t address):
        self.task.source = <const char *>address
        self.task.source_pitches = [self.task.size, self.task.size * self.task.rows]
        self.stay_near_copy()

    cdef void stay_near_copy(self) noexcept:
        """The caller fills or empties the copy. To run there too, the job must fit any budget."""
        if self.work.least_cost < FEWEST_SHARED_BYTES // BYTES_PER_NS:
            self.task.piece, self.work.width, self.work.least_cost = self.task.total, 1, 0

    def shift(self, int64_t target_by, int64_t source_by):
        self.task.target += target_by
        self.task.source += source_by

    cdef void plan(self, int64_t lines, int64_t piece) noexcept:
        self.task.total = self.task.size * lines
        self.task.piece = max(1, piece)
        self.work.step = advance
        self.work.task = &self.task
        self.work.width = self.task.total // self.task.piece
        self.work.least_cost = (self.task.total + lines * ROW_COST) // BYTES_PER_NS
        self.is_brief = self.work.least_cost <= BRIEF_NS


cdef class Copy(TransferJob):
    def __init__(
        self,
        uintptr_t target,
        uintptr_t source,
        int64_t size,
        int64_t rows=1,
        int64_t slices=1,
        target_pitches=(0, 0),
        source_pitches=(0, 0),
    ):
        self.task.target = <char *>target
        self.task.source = <const char *>source
        self.task.size = size
        self.task.rows = rows
        self.task.target_pitches = target_pitches
        self.task.source_pitches = source_pitches
        self.plan(rows * slices, piece_for(size))


cdef class Fill(TransferJob):
    cdef bytes pattern

    def __init__(
        self,
        uintptr_t target,
        bytes pattern not None,
        int64_t size,
        int64_t rows=1,
        int64_t slices=1,
        pitches=(0, 0),
    ):
        cdef int64_t width = len(pattern)
        if width == 0 or size % width:
            raise ValueError(f"{size} bytes are no multiple of a {width}-byte pattern")
        self.pattern = pattern
        self.task.target = <char *>target
        self.task.source = pattern
        self.task.size = size
        self.task.pattern_size = width
        self.task.rows = rows
        self.task.target_pitches = pitches
        self.plan(rows * slices, max(width, piece_for(size) // width * width))
