# Shadow memory: the record of who last read and wrote each piece of the kernel's memory.
#
# The memory is divided into spans, such as one buffer, and each span into pages, whose records are
# made on first use. A page has two bitmaps, of the bytes that were read and written, and cells,
# which hold a `Stamp` for recent accesses. A cell stands for 4 bytes until the kernel makes a
# narrower access to the page; then all the page's cells are split. A page that is given an
# unspecified value also gets an origin for each byte; see values.pxi.

cdef enum:
    PAGE = 4096
    PAGE_WORDS = 64  # in a page's bitmap
    WORD_SHIFT = 2  # the widest cell stands for 1 << WORD_SHIFT bytes
    LANE_BITS = 11  # of `Stamp.place`, for the lane and SAME_VALUE
    SAME_VALUE = 1 << 10  # marks a write that raced with another write of the same value
    NARROW = SAME_VALUE  # marks an atomic on global memory whose scope is only its work-group
    LANE_MASK = SAME_VALUE - 1
    FINISHED = 1  # an async copy's stamp has this for its lane once the copy is waited for

cdef extern from *:
    const u32 BY_COPY "0x80000000U"  # set in the tick of an async copy's stamp

cdef struct Stamp:
    # Which work-item made an access, when, and with which instruction.
    u32 group  # counted from 1; 0 means that there has been no access
    u32 tick  # of the group's clock
    u32 place  # instruction << LANE_BITS | SAME_VALUE | lane

cdef struct Write:
    Stamp by
    u32 value

cdef struct StampPair:
    # Any number of reads, or of atomic updates, can share a cell without racing. Only two are kept:
    # the newest, and the other one that a later access is likeliest to race with.
    Stamp newest
    Stamp other

cdef struct Cells:
    # Each array has one cell for every 1 << shift bytes of a page, and is NULL until it is needed.
    int shift
    Write *writes
    StampPair *reads
    StampPair *updates  # atomic writes

cdef struct Page:
    int lock
    Cells *cells
    Page *next  # in `Span.pages`
    i64 number  # within the span
    u16 *origins  # of the bytes that are `written`; NULL as long as all of those are specified
    u8 *types  # of the last write to each of those bytes; only a strict watch has them
    char poison  # one of the POISON_ constants
    u64 read[PAGE_WORDS]
    u64 written[PAGE_WORDS]

cdef struct Span:
    # One allocation or program-scope variable, or a strand's copy of a local or private variable.
    u64 start
    u64 size
    u64 data  # where an allocation's bytes really are
    int number  # stands for the address in hashes, so that they are the same in every run
    bint local
    u64 stride  # for a private variable, the bytes from one lane's copy to the next; otherwise 0
    bint may_race  # the launch may write it; only then does it need cells
    bint atomics  # the launch has used an atomic on it
    const u64 *initial  # which bytes were specified before the launch; NULL if all were
    const u64 **earlier  # those that earlier launches left unspecified: a set for each origin
    int earlier_count
    int first_earlier  # the number of the first of those origins
    u64 poisoned  # how many bytes at its start the host may have written unseen; see poison.pxi
    int lock
    Page **directory  # the pages by number, with NULL for those not yet made
    Page *pages  # the same pages, as a list


cdef inline bint is_copy(const Stamp *stamp) noexcept nogil:
    return stamp.tick >= BY_COPY


cdef inline bint is_pending(const Stamp *stamp) noexcept nogil:
    return is_copy(stamp) and not stamp.place & FINISHED


cdef inline u32 tick_of(const Stamp *stamp) noexcept nogil:
    return stamp.tick & ~BY_COPY


cdef inline bint is_own(const Span *span) noexcept nogil:
    """Whether it is local or private memory, which only one strand uses."""
    return span.local or span.stride


cdef inline void lock_page(const Span *span, Page *page) noexcept nogil:
    if not span.local:
        spin_lock(&page.lock)


cdef inline void unlock_page(const Span *span, Page *page) noexcept nogil:
    if not span.local:
        spin_unlock(&page.lock)


cdef Page *add_page(Span *span, i64 number, Arena *arena) noexcept nogil:
    cdef Page *page = NULL
    if arena.budget.exceeded:
        return NULL
    spin_lock(&span.lock)
    if span.directory == NULL:
        publish(&span.directory, take_from(arena, (span.size // PAGE + 1) * sizeof(Page *)))
    if span.directory != NULL:
        page = span.directory[number]
        if page == NULL:
            page = <Page *>take_from(arena, sizeof(Page))
            if page != NULL:
                page.number, page.next = number, span.pages
                span.pages = page
                publish(&span.directory[number], page)
    spin_unlock(&span.lock)
    return page


cdef inline Page *page_at(Span *span, u64 offset, Arena *arena) noexcept nogil:
    cdef Page **directory = <Page **>published(&span.directory)
    cdef Page *page = <Page *>published(&directory[offset // PAGE]) if directory != NULL else NULL
    return page if page != NULL else add_page(span, offset // PAGE, arena)


cdef inline void mark_used(
    const Span *span, Page *page, u64 offset, u64 bits, bint write
) noexcept nogil:
    """Set bits in the word of a page's bitmap that `offset` lies in."""
    cdef u64 *word = (&page.written[0] if write else &page.read[0]) + offset % PAGE // 64
    if is_own(span):
        word[0] |= bits if write else 0
    elif ~word[0] & bits:
        set_bits(word, bits)


cdef StampPair *split_pairs(
    const StampPair *old, int parts, i64 count, Arena *arena
) noexcept nogil:
    cdef StampPair *pairs = (
        <StampPair *>take_from(arena, count * sizeof(StampPair)) if old != NULL else NULL
    )
    cdef i64 i
    for i in range(count if pairs != NULL else 0):
        pairs[i] = old[i // parts]
    return pairs


cdef Cells *refine(Page *page, int shift, Arena *arena) noexcept nogil:
    """Give a page cells of 1 << shift bytes, which inherit the stamps of its old, wider cells.

    The caller holds the page's lock. The old cells stay, as another thread may be reading them.
    """
    cdef Cells *old = page.cells
    cdef Cells *cells = <Cells *>take_from(arena, sizeof(Cells))
    cdef i64 i, count = PAGE >> shift
    cdef int parts, width = 8 << shift
    if cells == NULL:
        return NULL
    cells.shift = shift
    if old != NULL:
        parts = 1 << (old.shift - shift)
        cells.reads = split_pairs(old.reads, parts, count, arena)
        cells.updates = split_pairs(old.updates, parts, count, arena)
        if old.writes != NULL:
            cells.writes = <Write *>take_from(arena, count * sizeof(Write))
        for i in range(count if cells.writes != NULL else 0):
            cells.writes[i].by = old.writes[i // parts].by
            cells.writes[i].value = (
                old.writes[i // parts].value >> (i % parts * width) & bits_from(0, width)
            )
    publish(&page.cells, cells)
    return cells


cdef inline int cell_shift(u64 offset, int size) noexcept nogil:
    """The shift of the widest cells of which an access covers only whole ones."""
    return trailing_zeros(offset | size | 1 << WORD_SHIFT)


cdef inline Cells *cells_for(
    Page *page, int shift, bint write, bint atomic, Arena *arena
) noexcept nogil:
    """A page's cells, made ready to record such an access, or NULL. The caller holds its lock."""
    cdef Cells *cells = page.cells
    if cells == NULL or cells.shift > shift:
        cells = refine(page, shift, arena)
    if cells == NULL:
        return NULL
    cdef void **array = <void **>&cells.reads
    cdef i64 size = sizeof(StampPair)
    if write and atomic:
        array = <void **>&cells.updates
    elif write:
        array, size = <void **>&cells.writes, sizeof(Write)
    if array[0] == NULL:
        publish(array, take_from(arena, (PAGE >> cells.shift) * size))
    return cells if array[0] != NULL else NULL


cdef tuple page_numbers(const Span *span):
    """The lowest number of a page that has been made, and the one after the highest."""
    cdef const Page *page = span.pages
    cdef i64 low = span.size, high = 0
    while page != NULL:
        low, high, page = min(low, page.number), max(high, page.number + 1), page.next
    return low, high


cdef int add_bitmap(RangeWriter ranges, const u64 *bitmap, i64 start) except -1:
    cdef u64 in_some = 0, in_all = ~<u64>0
    cdef i64 word
    for word in range(PAGE_WORDS):
        in_some |= bitmap[word]
        in_all &= bitmap[word]
    if not ~in_all:
        return ranges.add(start, start + PAGE)
    for word in range(PAGE_WORDS if in_some else 0):
        ranges.add_bits(bitmap[word], start + word * 64)
    return 0


cdef tuple footprint(const Span *span):
    """The ranges that were read, and those that were written."""
    cdef RangeWriter read = RangeWriter(), written = RangeWriter()
    cdef const Page *page
    cdef i64 number, low, high
    low, high = page_numbers(span)
    for number in range(low, high):
        page = span.directory[number]
        if page != NULL:
            add_bitmap(read, page.read, number * PAGE)
            add_bitmap(written, page.written, number * PAGE)
    return read.packed(), written.packed()
