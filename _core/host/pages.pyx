"""Closes pages of the host's memory, and tells who touches them. pages.pyi documents this."""

cimport cython
from cpython.exc cimport PyErr_SetFromErrno
from libc.stdint cimport int64_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy
from posix.mman cimport PROT_NONE, PROT_READ, PROT_WRITE, mprotect

from aiocl._core.ranges cimport sets

cdef extern from "faults.h":
    enum:
        MOST_GUARDS, IN_FORCE, LIFTED, NO_TRIP, POSTED

    struct guard:
        uintptr_t start, end
        int state, trips
        bint spoils
        uint64_t serial
        void *object

    struct trip_fields "trip":
        guard *guard
        uint64_t serial
        uintptr_t address
        int writes, depth
        unsigned long thread
        void *stack[1]

    ctypedef struct sem_t:
        pass

    guard guards[1]
    trip_fields trip
    int guards_used, trip_state, listener
    sem_t news

    int sem_wait(sem_t *) nogil
    int sem_post(sem_t *)
    void fill_with_garbage(uintptr_t start, uintptr_t end)
    bint is_garbage(uintptr_t start, uintptr_t end)
    void take_faults()
    void prepare_to_listen()
    bint without_crashing(void (*work)(void *) noexcept, void *task)
    bint both_without_crashing(void (*work)(void *) noexcept, void *first, void *second)

include "keeping.pxi"
include "bytes.pxi"
include "own_stack.pxi"
include "splitting.pxi"
include "veils.pxi"

cdef int spare_slots[MOST_GUARDS]
cdef int spare_count = 0
cdef uint64_t guards_made = 0


cdef guard *take_slot() except NULL:
    global guards_used, spare_count
    if spare_count:
        spare_count -= 1
        return guards + spare_slots[spare_count]
    if guards_used == MOST_GUARDS:
        raise OSError(f"at most {MOST_GUARDS} ranges of memory can be closed")
    guards_used += 1
    return guards + guards_used - 1


@cython.final
cdef class Guard:
    cdef guard *slot
    cdef readonly object subject
    cdef object memory

    def __init__(self, uintptr_t start, uintptr_t end, subject, memory):
        self.memory = memory
        self.begin(start, end, subject, False)

    cdef int begin(self, uintptr_t start, uintptr_t end, subject, bint spoils) except -1:
        """If it `spoils`, a trip also fills the pages with garbage."""
        global guards_made
        guards_made += 1
        self.subject, self.slot = subject, take_slot()
        self.slot.start, self.slot.end, self.slot.spoils = start, end, spoils
        self.slot.serial, self.slot.object, self.slot.state = guards_made, <void *>self, IN_FORCE
        self.slot.trips = 0
        return protect(start, end, PROT_NONE)

    def __dealloc__(self):
        self.give_up_slot()

    cdef void give_up_slot(self) noexcept:
        global spare_count
        if self.slot != NULL:
            self.slot.state, self.slot.object = LIFTED, NULL
            spare_slots[spare_count] = self.slot - guards
            spare_count += 1
            self.slot = NULL

    @property
    def has_tripped(self):
        return self.slot != NULL and self.slot.trips > 0

    def close(self, uintptr_t start, uintptr_t end):
        if self.slot != NULL:
            take_faults()
            self.slot.trips = 0
            protect(start, end, PROT_NONE)

    def open(self, uintptr_t start, uintptr_t end):
        protect(start, end, PROT_READ | PROT_WRITE)

    cpdef lift(self):
        self.subject = None
        try:
            if self.slot != NULL:
                protect(self.slot.start, self.slot.end, PROT_READ | PROT_WRITE)
        finally:
            self.give_up_slot()


cdef int protect(uintptr_t start, uintptr_t end, int rights) except -1:
    if mprotect(<void *>start, end - start, rights):
        PyErr_SetFromErrno(OSError)
    return 0


cpdef keep_handler_first():
    take_faults()


def start_listening():
    prepare_to_listen()


def stop_listening():
    global listener
    listener = 0
    sem_post(&news)


def serve_trip(answer):
    global trip_state
    with nogil:
        sem_wait(&news)
    if trip_state != POSTED:
        return
    try:
        if trip.guard == NULL:
            answer(None, 0, None, trip.thread, [])
        elif trip.guard.object != NULL and trip.guard.serial == trip.serial:
            stack = [<uintptr_t>trip.stack[i] for i in range(trip.depth)]
            writes = None if trip.writes < 0 else bool(trip.writes)
            answer((<Guard>trip.guard.object).subject, trip.address, writes, trip.thread, stack)
    finally:
        trip_state = NO_TRIP
