# Where shadow memory comes from.
#
# All of it is charged to the launch's *budget*. When that runs out, checking stops and the watch is
# marked as incomplete.
#
# The records of pages are several times as large as the memory that they describe, and all live as
# long as the watch. So each strand cuts them from large blocks, with an *arena* of its own. Those
# blocks can have huge pages. With ordinary ones, a kernel that writes each element once would spend
# most of its time in page faults.

from posix.mman cimport (
    MADV_HUGEPAGE, MAP_ANONYMOUS, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, madvise, mmap,
    munmap,
)

cdef enum:
    CACHE_LINE = 64
    SMALLEST_BLOCK = 1 << 12
    HUGE_PAGE = 1 << 21
    LARGEST_BLOCK = 1 << 24  # unless one array needs more

cdef struct Block:
    # The first cache line of a block.
    Block *next
    i64 size

cdef struct Budget:
    i64 left  # bytes of shadow memory that the launch may still allocate
    bint exceeded
    int lock
    Block *blocks  # those of all arenas

cdef struct Arena:
    Budget *budget
    char *unused  # the rest of its newest block
    i64 room
    i64 total  # the size of all its blocks


cdef inline void spin_lock(int *lock) noexcept nogil:
    while atomic_exchange(lock, 1):
        sched_yield()


cdef inline void spin_unlock(int *lock) noexcept nogil:
    publish(lock, 0)


cdef inline bint charge(Budget *budget, i64 size) noexcept nogil:
    return atomic_add(&budget.left, -size) >= size


cdef void *allocate_shadow(Budget *budget, i64 size) noexcept nogil:
    """Zeroed memory that can be freed by itself, or NULL."""
    cdef void *memory = calloc(1, size) if charge(budget, size) else NULL
    if memory == NULL:
        budget.exceeded = True
    return memory


cdef void free_shadow(Budget *budget, void *memory, i64 size) noexcept nogil:
    free(memory)
    atomic_add(&budget.left, size)


cdef Block *new_block(i64 size) noexcept nogil:
    if size < HUGE_PAGE:
        return <Block *>calloc(1, size)
    cdef void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    if memory == MAP_FAILED:
        return NULL
    madvise(memory, size, MADV_HUGEPAGE)  # If the system refuses, the block is only slower.
    return <Block *>memory


cdef bint grow(Arena *arena, i64 needed) noexcept nogil:
    """Each block is larger than all before it, so that a small launch has little to clear."""
    cdef Budget *budget = arena.budget
    cdef i64 size = SMALLEST_BLOCK
    while size < CACHE_LINE + needed or size < min(2 * arena.total, <i64>LARGEST_BLOCK):
        size *= 2
    cdef Block *block = new_block(size)
    if block == NULL:
        return False
    spin_lock(&budget.lock)
    block.size, block.next = size, budget.blocks
    budget.blocks = block
    spin_unlock(&budget.lock)
    arena.unused, arena.room = <char *>block + CACHE_LINE, size - CACHE_LINE
    arena.total += size
    return True


cdef void *take_from(Arena *arena, i64 size) noexcept nogil:
    """Zeroed memory that lasts until `free_blocks`, or NULL."""
    cdef i64 padded = (size + CACHE_LINE - 1) & -CACHE_LINE
    if not charge(arena.budget, size) or padded > arena.room and not grow(arena, padded):
        arena.budget.exceeded = True
        return NULL
    arena.unused += padded
    arena.room -= padded
    return arena.unused - padded


cdef void free_blocks(Budget *budget) noexcept nogil:
    cdef Block *block
    while budget.blocks != NULL:
        block = budget.blocks
        budget.blocks = block.next
        if block.size < HUGE_PAGE:
            free(block)
        else:
            munmap(block, block.size)
