# A log keeps its first `room` records, and its last `room` in a ring after them.

cdef struct Record:
    int point
    u64 address
    u64 value
    u64 item[3]

cdef struct Log:
    Record *records
    i64 room
    i64 count  # of all that were appended
    i64 wholes  # how many of those began a line or, in a log of writes, a write
    u64 item[3]  # the work-item that it follows


cdef void *allocate(size_t count, size_t size) except NULL:
    cdef void *memory = calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef int open_log(Log *log, i64 room) except -1:
    log.room = max(room, 1)
    log.records = <Record *>allocate(2 * log.room, sizeof(Record))
    return 0


cdef inline i64 place_in(const Log *log, i64 number) noexcept nogil:
    return number if number < log.room else log.room + number % log.room


cdef inline void append(Log *log, Record record) noexcept nogil:
    log.records[place_in(log, log.count)] = record
    log.count += 1


cdef list records_between(const Log *log, i64 start, i64 end):
    cdef const Record *record
    cdef i64 number
    found = []
    for number in range(start, end):
        record = log.records + place_in(log, number)
        item = record.item[0], record.item[1], record.item[2]
        found.append((record.point, record.address, record.value, item))
    return found


cdef tuple read_log(const Log *log):
    """The records before the gap, and those after it. With no gap, all are in the first list."""
    if log.count <= 2 * log.room:
        return records_between(log, 0, log.count), []
    return records_between(log, 0, log.room), records_between(log, log.count - log.room, log.count)
