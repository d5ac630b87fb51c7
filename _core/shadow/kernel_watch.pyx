"""Watches a launch for races and reads of unwritten memory, and finds the bytes that it touched.

This file holds the class that Python uses, which kernel_watch.pyi documents. The work is done
without the GIL, in the files that it includes. To follow one access, read them in this order:

    hooks.pxi     receives the access from the interpreter
    pages.pxi     finds the record of earlier accesses to the same bytes
    rules.pxi     decides which of those conflict with it, and updates the record
    order.pxi     decides whether atomics put two conflicting accesses in order
    state.pxi     holds the state of a launch and of a strand, and makes the reports
    ranges.pxi    turns bitmaps into the sets of bytes that Python sees

The other files follow the kernel's calls and arguments:

    calls.pxi           receives the notes about built-in functions, and compares their arguments
    synchronising.pxi   applies barriers, fences and atomics to the state of order.pxi
    copies.pxi          holds async copies back until their wait
    spinning.pxi        finds spin locks within a group
    aliases.pxi         finds `restrict` and `constant` arguments that overlap others
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset

from aiocl._core.machine.state cimport (
    ATOMIC_CMPXCHG, ATOMIC_XCHG, GEOMETRY_ENQUEUED_LOCAL_SIZE, GEOMETRY_GLOBAL_OFFSET,
    GEOMETRY_GROUP_ID, GEOMETRY_NUM_GROUPS, MODE_ATOMIC, MODE_PADDING, STORAGE_LOCAL,
    STORAGE_PRINTED, STORAGE_PRIVATE, STORAGE_VALUE, STORAGE_VARIABLE, Handler, Instruction,
    Machine, Region, WatchHooks, i64, u32, u64,
)
from aiocl._core.machine.state cimport (
    CHUNK, GEOMETRY_LOCAL_SIZE, MODE_REGION_VARIES, NOTE_ARGUMENTS, NOTE_BARRIER, NOTE_BROADCAST,
    NOTE_COLLECTIVE, NOTE_COPIED, NOTE_COPY_IN, NOTE_COPY_OUT, NOTE_EVENT, NOTE_FENCE,
    NOTE_LEGACY_BARRIER, NOTE_LEGACY_FENCE, NOTE_ORDER, NOTE_RESULT_USED, NOTE_WAIT, STORAGE_BUFFER,
    TAGGED, WORDS, Suspended, count_lanes, is_active, is_in_group, operand, target,
)
from aiocl._core.machine.watch cimport Watch
from aiocl._core.system cimport atomic_add, atomic_exchange

from aiocl._core.bytecode import OPCODES
from aiocl._core.handlers import load_handlers

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from * nogil:
    """
    #define aiocl_publish(p, v) __atomic_store_n(p, v, __ATOMIC_RELEASE)
    #define aiocl_published(p) ((void *)__atomic_load_n(p, __ATOMIC_ACQUIRE))
    #define aiocl_set_bits(p, v) __atomic_fetch_or(p, v, __ATOMIC_RELAXED)
    """
    # A thread that reads a pointer with `published` also sees what was written before `publish`.
    void publish "aiocl_publish"(...)
    void *published "aiocl_published"(...)
    void set_bits "aiocl_set_bits"(u64 *word, u64 bits)
    int trailing_zeros "__builtin_ctzll"(u64)
    int count_set "__builtin_popcountll"(u64)

cdef enum:
    # Positions among a memory instruction's operands.
    REGION = 4
    MODE = 8

include "ranges.pxi"
include "pages.pxi"
include "order.pxi"
include "state.pxi"
include "rules.pxi"
include "synchronising.pxi"
include "calls.pxi"
include "copies.pxi"
include "spinning.pxi"
include "aliases.pxi"
include "hooks.pxi"

# A linked instruction has no opcode, so it is recognised by the address of its handler.
cdef list HANDLERS = load_handlers()
POLL = <Handler><size_t>HANDLERS[OPCODES["poll"]]
UPDATE4 = <Handler><size_t>HANDLERS[OPCODES["atomic4"]]
UPDATE8 = <Handler><size_t>HANDLERS[OPCODES["atomic8"]]


cdef class KernelWatch(Watch):
    cdef LaunchState shared  # must come first: `open_tracker` expects it right after `hooks`
    cdef list bitmaps  # this and the next two keep alive what `shared` points into
    cdef bytes write_only
    cdef bytes exclusive

    def __cinit__(
        self, list spans not None, bytes write_only not None, bytes exclusive not None, bint strict,
        i64 limit,
    ):
        cdef LaunchState *shared = &self.shared
        cdef Span *span
        cdef Written written
        if <void *>(&self.hooks + 1) != <void *>shared:
            raise SystemError("a watch's state does not follow its functions")
        self.hooks.open, self.hooks.close = open_tracker, close_tracker
        self.hooks.begin_group, self.hooks.barrier = begin_group, see_barrier
        self.hooks.access, self.hooks.note = see_access, see_note
        self.bitmaps, self.write_only = [], write_only
        shared.strict, shared.budget.left = strict, limit
        shared.write_only = <u64 *>PyBytes_AS_STRING(write_only)
        shared.write_only_count = len(write_only) // 16
        shared.spans = <Span *>calloc(len(spans) + 1, sizeof(Span))
        shared.aliases = <Span *>calloc(len(exclusive) + 1, sizeof(Span))
        if shared.spans == NULL or shared.aliases == NULL:
            raise MemoryError
        self.exclusive = exclusive
        shared.exclusive, shared.exclusive_count = PyBytes_AS_STRING(exclusive), len(exclusive)
        for start, size, writable, written, number in spans:
            span = &shared.spans[shared.span_count]
            span.start, span.size, span.may_race, span.number = start, size, writable, number
            if written is not None:
                self.bitmaps.append(written)
                span.initial = written.bits
            shared.span_count += 1

    def __dealloc__(self):
        cdef LaunchState *shared = &self.shared
        cdef i64 i
        for i in range(shared.span_count):
            clear_span(&shared.spans[i])
        for i in range(shared.variable_count):
            clear_span(&shared.variables[i])
        for i in range(shared.channels.group_count if shared.channels.groups != NULL else 0):
            free(shared.channels.groups[i])
        for i in range(2 * MOST_REPORTS):
            free(shared.reports[i])
        for i in range(shared.exclusive_count):
            clear_span(&shared.aliases[i])
        free(shared.aliases)
        free(shared.channels.groups)
        free(shared.variables)
        free(shared.spans)

    @property
    def incomplete(self):
        return self.shared.budget.exceeded

    def footprint(self, int index):
        if not 0 <= index < self.shared.span_count:
            raise IndexError(index)
        return (*footprint(&self.shared.spans[index]), self.shared.spans[index].atomics)

    def variables(self):
        cdef int i
        cdef Span *span
        found = []
        for i in range(self.shared.variable_count):
            span = &self.shared.variables[i]
            if span.may_race and span.pages != NULL:
                found.append((i, span.start, *footprint(span)))
        return found

    def reports(self):
        cdef int i
        found = []
        for i in range(2 * MOST_REPORTS if self.shared.report_count else 0):
            if self.shared.reports[i] != NULL:
                found.append(self.shared.reports[i][0])
        return found
