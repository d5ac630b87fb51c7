# Shadow memory: who last touched each piece of a span. It is made a page at a time, on first use.

cdef enum:
    PAGE = 4096
    PAGE_WORDS = 64  # of a bitmap
    WORD_SHIFT = 2
    LANE_BITS = 11
    EQUAL = 1 << 10  # on a write: another work-item wrote the same value, with no order between
    LANE_MASK = EQUAL - 1

cdef struct Access:
    u32 group  # counted from 1; 0 is no access
    u32 tick  # of the group's clock
    u32 place  # instruction << LANE_BITS | EQUAL | lane

cdef struct Write:
    Access by
    u32 value

cdef struct Pair:
    # Of many accesses that do not conflict, the two that a later one is likeliest to race with.
    Access newest
    Access other

cdef struct Cells:
    # One cell of each array for every 1 << shift bytes. An array is NULL until it is needed.
    int shift
    Write *writes
    Pair *reads
    Pair *updates  # atomic writes
    Cells *coarser  # kept, as another thread may still be looking at it

cdef struct Page:
    int lock
    Cells *cells
    Page *next
    i64 number
    u64 read[PAGE_WORDS]
    u64 written[PAGE_WORDS]

cdef struct Span:
    # One allocation, program-scope variable or local array.
    u64 start
    u64 size
    int number
    bint local
    bint racy  # worth keeping cells for: it is, or may be, written
    bint atomics
    const u64 *initial  # which bytes were written before the launch; NULL if all were
    int lock
    Page **directory
    Page *pages

cdef struct Budget:
    i64 left
    bint exceeded


cdef inline void acquire(int *lock) noexcept nogil:
    while swap(lock, 1):
        sched_yield()


cdef void *shadow_bytes(Budget *budget, i64 size) noexcept nogil:
    cdef void *memory = calloc(1, size) if take(&budget.left, -size) >= size else NULL
    if memory == NULL:
        budget.exceeded = True
    return memory


cdef Page *add_page(Span *span, i64 number, Budget *budget) noexcept nogil:
    cdef Page *page = NULL
    if budget.exceeded:
        return NULL
    acquire(&span.lock)
    if span.directory == NULL:
        publish(&span.directory, shadow_bytes(budget, (span.size // PAGE + 1) * sizeof(Page *)))
    if span.directory != NULL:
        page = span.directory[number]
        if page == NULL:
            page = <Page *>shadow_bytes(budget, sizeof(Page))
            if page != NULL:
                page.number, page.next = number, span.pages
                span.pages = page
                publish(&span.directory[number], page)
    publish(&span.lock, 0)
    return page


cdef inline Page *page_at(Span *span, u64 offset, Budget *budget) noexcept nogil:
    cdef Page **directory = <Page **>published(&span.directory)
    cdef Page *page = <Page *>published(&directory[offset // PAGE]) if directory != NULL else NULL
    return page if page != NULL else add_page(span, offset // PAGE, budget)


cdef Pair *split_pairs(const Pair *old, int parts, i64 count, Budget *budget) noexcept nogil:
    cdef Pair *pairs = <Pair *>shadow_bytes(budget, count * sizeof(Pair)) if old != NULL else NULL
    cdef i64 i
    for i in range(count if pairs != NULL else 0):
        pairs[i] = old[i // parts]
    return pairs


cdef Cells *refine(Page *page, int shift, Budget *budget) noexcept nogil:
    """Under the page's lock, give it cells of 1 << shift bytes."""
    cdef Cells *old = page.cells
    cdef Cells *cells = <Cells *>shadow_bytes(budget, sizeof(Cells))
    cdef i64 i, count = PAGE >> shift
    cdef int parts, width = 8 << shift
    if cells == NULL:
        return NULL
    cells.shift, cells.coarser = shift, old
    if old != NULL:
        parts = 1 << (old.shift - shift)
        cells.reads = split_pairs(old.reads, parts, count, budget)
        cells.updates = split_pairs(old.updates, parts, count, budget)
        if old.writes != NULL:
            cells.writes = <Write *>shadow_bytes(budget, count * sizeof(Write))
        for i in range(count if cells.writes != NULL else 0):
            cells.writes[i].by = old.writes[i // parts].by
            cells.writes[i].value = (
                old.writes[i // parts].value >> (i % parts * width) & bits_from(0, width)
            )
    publish(&page.cells, cells)
    return cells


cdef void clear_span(Span *span) noexcept nogil:
    cdef Page *page
    cdef Cells *cells
    while span.pages != NULL:
        page = span.pages
        span.pages = page.next
        while page.cells != NULL:
            cells = page.cells
            page.cells = cells.coarser
            free(cells.writes)
            free(cells.reads)
            free(cells.updates)
            free(cells)
        free(page)
    free(span.directory)
    span.directory = NULL


cdef tuple footprint(const Span *span):
    """The ranges that were read, and those that were written."""
    cdef RangeWriter read = RangeWriter(), written = RangeWriter()
    cdef const Page *page = span.pages
    cdef i64 number, word, low = span.size, high = 0
    while page != NULL:
        low, high, page = min(low, page.number), max(high, page.number + 1), page.next
    for number in range(low, high):
        page = span.directory[number]
        for word in range(PAGE_WORDS if page != NULL else 0):
            read.add_bits(page.read[word], number * PAGE + word * 64)
            written.add_bits(page.written[word], number * PAGE + word * 64)
    return read.packed(), written.packed()
