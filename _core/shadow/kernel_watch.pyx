"""Watches a launch for its bugs, and finds the bytes that it touched.

This file holds the class that Python uses, which kernel_watch.pyi documents. The work is done
without the GIL, in the files that it includes. To follow one access, read them in this order:

    hooks.pxi     receives the access from the interpreter
    pages.pxi     finds the record of earlier accesses to the same bytes, or makes it in arena.pxi
    values.pxi    passes on whether the value is specified, asking poison.pxi about SVM
    rules.pxi     decides which earlier accesses conflict with it, and updates the record
    order.pxi     decides whether atomics put two conflicting accesses in order
    state.pxi     holds the state of a launch and of a strand
    reports.pxi   makes the reports
    ranges.pxi    turns bitmaps into the sets of bytes that Python sees

Most accesses take a shorter way, since no rule has anything to say about them:

    quick.pxi         recognises those, for all the lanes of an instruction at once
    quick_bytes.pxi   records them in the bitmaps
    quick_cells.pxi   records them in the cells
    repeats.pxi       leaves out the lanes that only repeat the reads of others

The other files follow the kernel's calls and arguments:

    alerts.pxi          receives what the kernel's own tests find, and its faults
    calls.pxi           receives the notes about built-in functions, and compares their arguments
    synchronising.pxi   applies barriers, fences and atomics to the state of order.pxi
    sub_groups.pxi      adds the barriers and scopes of sub-groups to that, and reads their notes
    copies.pxi          holds async copies back until their wait
    spinning.pxi        finds spin locks within a group
    aliases.pxi         finds `restrict` and `constant` arguments that overlap others
"""

from cpython.bytes cimport PyBytes_AS_STRING
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcmp, memcpy, memset

from aiocl._core.machine.snapshots cimport Snapshot, snapshot_for_python, take_snapshot
from aiocl._core.machine.state cimport *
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
include "arena.pxi"
include "pages.pxi"
include "poison.pxi"
include "order.pxi"
include "state.pxi"
include "reports.pxi"
include "values.pxi"
include "rules.pxi"
include "synchronising.pxi"
include "calls.pxi"
include "sub_groups.pxi"
include "copies.pxi"
include "spinning.pxi"
include "aliases.pxi"
include "alerts.pxi"
include "hooks.pxi"
include "repeats.pxi"
include "quick_bytes.pxi"
include "quick_cells.pxi"
include "quick.pxi"

# A linked instruction has no opcode, so it is recognised by the address of its handler.
cdef list HANDLERS = load_handlers().addresses
POLL = <Handler><size_t>HANDLERS[OPCODES["poll"]]
UPDATE4 = <Handler><size_t>HANDLERS[OPCODES["atomic4"]]
UPDATE8 = <Handler><size_t>HANDLERS[OPCODES["atomic8"]]


cdef int describe_span(Span *span, watched, int first_earlier) except -1:
    span.start, span.size, span.may_race = watched.start, watched.size, watched.may_write
    span.number, span.data, span.poisoned = watched.number, watched.data, watched.poisoned
    if watched.specified is not None:
        span.initial = (<ByteSet?>watched.specified).bits
    span.earlier = <const u64 **>calloc(len(watched.earlier) + 1, sizeof(u64 *))
    if span.earlier == NULL:
        raise MemoryError
    span.first_earlier = first_earlier
    for bytes_ in watched.earlier:
        span.earlier[span.earlier_count] = (<ByteSet?>bytes_).bits
        span.earlier_count += 1
    return 0


cdef class KernelWatch(Watch):
    cdef LaunchState shared  # must come first: `open_tracker` expects it right after `hooks`
    cdef list kept  # what `shared` points into

    def __cinit__(
        self, list spans not None, bytes write_only not None, bytes exclusive not None, bint strict,
        int tolerated, i64 limit, bint lane_by_lane,
    ):
        cdef LaunchState *shared = &self.shared
        cdef int origin_count = 0
        if <void *>(&self.hooks + 1) != <void *>shared:
            raise SystemError("a watch's state does not follow its functions")
        self.hooks.open, self.hooks.close = open_tracker, close_tracker
        self.hooks.begin_group, self.hooks.barrier = begin_group, see_barrier
        self.hooks.access, self.hooks.accesses = see_access, see_accesses
        self.hooks.note = see_note
        self.hooks.alert, self.hooks.fault = see_alert, see_fault
        self.kept = [write_only, exclusive, spans]
        shared.strict, shared.tolerated, shared.budget.left = strict, tolerated, limit
        shared.lane_by_lane = lane_by_lane or strict  # Strict rules look at every access.
        shared.write_only = <u64 *>PyBytes_AS_STRING(write_only)
        shared.write_only_count = len(write_only) // 16
        shared.spans = <Span *>calloc(len(spans) + 1, sizeof(Span))
        shared.aliases = <Span *>calloc(len(exclusive) + 1, sizeof(Span))
        if shared.spans == NULL or shared.aliases == NULL:
            raise MemoryError
        shared.exclusive, shared.exclusive_count = PyBytes_AS_STRING(exclusive), len(exclusive)
        for watched in spans:
            shared.span_count += 1
            describe_span(&shared.spans[shared.span_count - 1], watched, origin_count)
            origin_count += len(watched.earlier)

    def __dealloc__(self):
        cdef LaunchState *shared = &self.shared
        cdef i64 i
        for i in range(shared.span_count):
            free(shared.spans[i].earlier)
        for i in range(shared.channels.group_count if shared.channels.groups != NULL else 0):
            free(shared.channels.groups[i])
        for i in range(SLOTS if shared.report_count or shared.remark_count else 0):
            free(shared.reports[i])
            free(shared.snapshots[i])
        free_blocks(&shared.budget)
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
        cdef const Span *span = &self.shared.spans[index]
        return (*footprint(span), unspecified_bytes(&self.shared, span), span.atomics)

    def variables(self):
        cdef int i
        cdef Span *span
        found = []
        for i in range(self.shared.variable_count):
            span = &self.shared.variables[i]
            if span.may_race and span.pages != NULL:
                left = unspecified_bytes(&self.shared, span)
                found.append((i, span.start, *footprint(span), left))
        return found

    def reports(self):
        cdef int i
        found = {}
        for i in range(SLOTS if self.shared.report_count or self.shared.remark_count else 0):
            if self.shared.reports[i] != NULL:
                values = snapshot_for_python(self.shared.snapshots[i])
                found[i] = dict(self.shared.reports[i][0], values=values)
        return found
