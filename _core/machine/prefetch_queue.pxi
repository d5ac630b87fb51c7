# A queue of memory to prefetch for the next batch.
#
# The interpreter reads each array in bursts, a batch at a time, and the processor's own prefetcher
# does not foresee the next burst. So a load or store queues the range that the next batch will
# probably use, and a few of its cache lines are prefetched after each instruction. Asking for all
# of them at once would stall the processor, instead of overlapping with its work.

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void *)

cdef enum:
    CACHE_LINE = 64
    CACHED_BYTES = 2 << 20  # a region up to this size is likely to be in the cache already
    QUEUED_RANGES = 8
    FEWEST_LINES = 12  # to prefetch after one instruction

cdef struct PrefetchQueue:
    # A ring of ranges, each a start and a number of cache lines. `first` and `end` only count up.
    u32 first
    u32 end
    const char *starts[QUEUED_RANGES]
    i32 lines[QUEUED_RANGES]
    i32 all_lines


cdef inline void prefetch_some(PrefetchQueue *queue) noexcept nogil:
    """Prefetch half of what is queued, so that even a kernel of few instructions keeps up."""
    cdef int slot, count, wanted = max(<int>FEWEST_LINES, queue.all_lines // 2)
    cdef const char *line
    while wanted and queue.all_lines:
        slot = queue.first % QUEUED_RANGES
        line, count = queue.starts[slot], min(wanted, queue.lines[slot])
        queue.starts[slot] += count * CACHE_LINE
        queue.lines[slot] -= count
        queue.all_lines -= count
        queue.first += not queue.lines[slot]
        wanted -= count
        while count > 0:
            prefetch(line)
            prefetch(line + CACHE_LINE)
            line, count = line + 2 * CACHE_LINE, count - 2


cdef inline void queue_prefetch(PrefetchQueue *queue, const char *start, int lines) noexcept nogil:
    """Add a range, unless the queue is full."""
    if queue.end - queue.first < QUEUED_RANGES:
        queue.starts[queue.end % QUEUED_RANGES] = start
        queue.lines[queue.end % QUEUED_RANGES] = lines
        queue.all_lines += lines
        queue.end += 1
