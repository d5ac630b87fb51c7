"""Records what the taps of one launch say, and stops it for a prompt. inspector.pyi documents this.

    logs.pxi        the bounded lists of records
    stops.pxi       what Python may see of a stopped work-group, and Ctrl-C
"""

from cpython.object cimport PyObject
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from aiocl._core.machine.snapshots cimport Snapshot, snapshot_for_python, take_snapshot
from aiocl._core.machine.state cimport *
from aiocl._core.machine.watch cimport Listener
from aiocl._core.system cimport (
    FE_DFL_ENV, atomic_add, atomic_exchange, atomic_load, fegetenv, fenv_t, fesetenv,
    pthread_mutex_init, pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock,
)

cdef enum:
    # The positions of a tap's operands.
    TEST = 0
    ADDRESS = 1
    VALUE = 2
    POINT = 3
    KIND = 4
    SIZE = 5
    VECTORS = 6  # a bit for each of the first three that is a vector
    CONTINUES = 7  # a store is a later piece of the one before

include "logs.pxi"


cdef struct FirstNaN:
    u64 group  # its number, counted from 1, or 0 if there has been none
    int point
    Snapshot *snapshot

cdef struct Watched:
    u64 start, end
    const char *padding  # a flag for each byte of an element
    u64 period

cdef struct State:
    TapHooks hooks  # must come first: `Machine.taps` points to it
    pthread_mutex_t lock  # for `writes` and `nans`, which all strands share
    int point_count
    i64 *counts
    Log *followed
    int followed_count
    Log writes
    Watched *watched
    int watched_count
    bint wants_nans
    int is_closed
    FirstNaN nans[2]  # one that was passed on, and one that was made
    const char *stops  # for each point, whether to stop there
    PyObject *owner

include "stops.pxi"


cdef inline u64 lane_value(
    Machine *m, const Instruction *ins, int index, bint is_wide, int lane
) noexcept nogil:
    lane *= ins.operands[VECTORS] >> index & 1
    if is_wide:
        return (<u64 *>operand(m, ins, index))[lane]
    return (<u32 *>operand(m, ins, index))[lane]


cdef inline u32 test_of(Machine *m, const Instruction *ins, int lane) noexcept nogil:
    """It is 0 for a lane that the tap does not concern."""
    return lane_value(m, ins, TEST, False, lane) if is_active(m, lane) else 0


cdef i64 count_concerned(Machine *m, const Instruction *ins) noexcept nogil:
    cdef i64 lane, count = 0
    if not ins.operands[VECTORS] & 1:
        return count_lanes(m, m.mask) if test_of(m, ins, m.low) else 0
    cdef const u32 *tests = <u32 *>operand(m, ins, TEST)
    for lane in range(m.low, m.high):
        count += (tests[lane] != 0) & is_active(m, lane)
    return count


cdef inline Record record_of(Machine *m, const Instruction *ins, int lane) noexcept nogil:
    cdef Record record
    record.point, record.address = ins.operands[POINT], lane_value(m, ins, ADDRESS, True, lane)
    record.value = lane_value(m, ins, VALUE, ins.operands[SIZE] > 4, lane)
    global_id(m, lane, record.item)
    return record


cdef inline void follow(State *state, Machine *m, const Instruction *ins) noexcept nogil:
    cdef int i, lane
    for i in range(state.followed_count):
        lane = lane_of(m, state.followed[i].item)
        if lane >= 0 and test_of(m, ins, lane):
            append(state.followed + i, record_of(m, ins, lane))
            state.followed[i].wholes += ins.operands[KIND] != TAP_STORE


cdef inline const Watched *watched_range(const State *state, u64 start, u64 size) noexcept nogil:
    cdef int i
    for i in range(state.watched_count):
        if start < state.watched[i].end and state.watched[i].start < start + size:
            return state.watched + i
    return NULL


cdef inline bint is_padding(const Watched *watched, u64 start, u64 size) noexcept nogil:
    cdef u64 at
    for at in range(max(start, watched.start), min(start + size, watched.end)):
        if not watched.padding[(at - watched.start) % watched.period]:
            return False
    return True


cdef void watch(State *state, Machine *m, const Instruction *ins) noexcept nogil:
    cdef u64 start, size = ins.operands[SIZE]
    cdef const Watched *watched
    cdef int lane
    cdef bint is_uniform = not ins.operands[VECTORS] >> ADDRESS & 1
    if is_uniform and watched_range(state, lane_value(m, ins, ADDRESS, True, 0), size) == NULL:
        return
    for lane in range(m.low, m.high):
        start = lane_value(m, ins, ADDRESS, True, lane)
        watched = watched_range(state, start, size)
        if watched != NULL and test_of(m, ins, lane):
            pthread_mutex_lock(&state.lock)
            append(&state.writes, record_of(m, ins, lane))
            if not ins.operands[CONTINUES] or start <= watched.start:
                state.writes.wholes += not is_padding(watched, start, size)
            pthread_mutex_unlock(&state.lock)


cdef void look_for_nans(State *state, Machine *m, const Instruction *ins) noexcept nogil:
    """The first is in the work-group of the lowest number, so that it is the same in every run."""
    cdef FirstNaN *first
    cdef u64 group = group_number(m) + 1
    cdef u32 test, some = 0
    cdef const u32 *tests = <u32 *>operand(m, ins, TEST)
    cdef i64 lane, is_vector = ins.operands[VECTORS] & 1
    if 0 < state.nans[1].group <= group:
        return
    for lane in range(m.low * is_vector, m.high if is_vector else 1):
        some |= tests[lane]
    for lane in range(m.low, m.high if some else 0):
        test = test_of(m, ins, lane)
        first = state.nans + (test > 1)
        if not test or 0 < first.group <= group:
            continue
        pthread_mutex_lock(&state.lock)
        if not (0 < first.group <= group or atomic_load(&state.is_closed)):
            free(first.snapshot)
            first[0] = FirstNaN(group, ins.operands[POINT], take_snapshot(m, lane))
        pthread_mutex_unlock(&state.lock)


cdef void see_tap(Machine *m, const Instruction *ins) noexcept nogil:
    cdef State *state = <State *>m.taps
    cdef int point = ins.operands[POINT], kind = ins.operands[KIND]
    if atomic_load(&state.is_closed):
        return
    if kind == TAP_NAN:
        if state.wants_nans:
            look_for_nans(state, m, ins)
        return
    if kind != TAP_ARM:
        follow(state, m, ins)
    if kind == TAP_STORE:
        if state.watched_count:
            watch(state, m, ins)
        return
    if not 0 <= point < state.point_count:
        return
    if state.counts != NULL:
        atomic_add(state.counts + point, count_concerned(m, ins))
    if state.stops == NULL or kind == TAP_ARM:
        return
    if atomic_load(&was_interrupted) and atomic_exchange(&was_interrupted, 0):
        stop(m, STOP_INTERRUPTED, ins - m.code, m.low)
    elif state.stops[point] and count_concerned(m, ins):
        stop(m, STOP_POINT, ins - m.code, m.low)


cdef class Inspector(Listener):
    cdef State state
    cdef bytearray stop_flags
    cdef list paddings

    def __cinit__(self):
        self.hooks = &self.state.hooks
        self.hooks.see, self.hooks.stop = see_tap, stop
        self.state.owner, self.paddings = <PyObject *>self, []
        pthread_mutex_init(&self.state.lock, NULL)

    def __init__(self, int point_count):
        self.state.point_count = point_count

    def __dealloc__(self):
        cdef int i
        for i in range(self.state.followed_count):
            free(self.state.followed[i].records)
        for i in range(2):
            free(self.state.nans[i].snapshot)
        free(self.state.followed)
        free(self.state.writes.records)
        free(self.state.watched)
        free(self.state.counts)

    # What to record

    def count(self):
        if self.state.counts == NULL:
            self.state.counts = <i64 *>allocate(self.state.point_count, sizeof(i64))

    def follow(self, item, i64 room):
        cdef State *state = &self.state
        cdef Log *logs = <Log *>allocate(state.followed_count + 1, sizeof(Log))
        memcpy(logs, state.followed, state.followed_count * sizeof(Log))
        free(state.followed)
        state.followed = logs
        logs[state.followed_count].item = item
        open_log(logs + state.followed_count, room)
        state.followed_count += 1
        return state.followed_count - 1

    def watch(self, u64 start, u64 end, bytes padding not None, i64 room):
        cdef State *state = &self.state
        if not padding:
            raise ValueError("there must be a flag for each byte of an element")
        if state.writes.records == NULL:
            open_log(&state.writes, room)
        cdef Watched *ranges = <Watched *>allocate(state.watched_count + 1, sizeof(Watched))
        memcpy(ranges, state.watched, state.watched_count * sizeof(Watched))
        free(state.watched)
        self.paddings.append(padding)
        ranges[state.watched_count] = Watched(start, end, padding, len(padding))
        state.watched, state.watched_count = ranges, state.watched_count + 1

    def look_for_nans(self):
        self.state.wants_nans = True

    def stop_at(self, bytes flags not None):
        if len(flags) != self.state.point_count:
            raise ValueError("there must be a flag for each point")
        if self.stop_flags is None:
            self.stop_flags = bytearray(len(flags))
        self.stop_flags[:] = flags  # in place, since the launch may be running
        self.state.stops, self.hooks.may_stop = self.stop_flags, True

    # What was recorded

    def close(self):
        atomic_exchange(&self.state.is_closed, 1)
        pthread_mutex_lock(&self.state.lock)  # This waits for a record that is being made.
        pthread_mutex_unlock(&self.state.lock)

    def counts(self):
        cdef int count = self.state.point_count if self.state.counts != NULL else 0
        return [self.state.counts[i] for i in range(count)]

    def followed(self, int number):
        if not 0 <= number < self.state.followed_count:
            raise IndexError(number)
        return (*read_log(self.state.followed + number), self.state.followed[number].wholes)

    def writes(self):
        return (*read_log(&self.state.writes), self.state.writes.wholes)

    def first_nan(self, bint was_made):
        cdef const FirstNaN *first = self.state.nans + was_made
        if first.snapshot == NULL:
            return None
        return first.point, snapshot_for_python(first.snapshot)
