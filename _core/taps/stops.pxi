# Stops a launch by calling Python on the worker that runs it, which waits for the call to return.
#
# That is the one case in which a worker takes the GIL. It lets a stop come in the middle of an
# instruction, where the checks find their bugs, with nothing to save or to resume.

from posix.signal cimport SA_RESTART, sigaction, sigaction_t
from libc.signal cimport SIGINT
from libc.string cimport memset

cdef int was_interrupted = 0
cdef int interrupt_users = 0
cdef sigaction_t programs_action


cdef void note_interrupt(int number) noexcept nogil:
    atomic_exchange(&was_interrupted, 1)


def catch_interrupts():
    global interrupt_users
    cdef sigaction_t ours
    interrupt_users += 1
    if interrupt_users == 1:
        memset(&ours, 0, sizeof(ours))
        ours.sa_handler, ours.sa_flags = note_interrupt, SA_RESTART
        sigaction(SIGINT, &ours, &programs_action)


def release_interrupts():
    global interrupt_users
    cdef sigaction_t current
    interrupt_users -= 1
    sigaction(SIGINT, NULL, &current)
    # The program may have set another handler meanwhile, and then that one stays.
    if not interrupt_users and current.sa_handler == note_interrupt:
        sigaction(SIGINT, &programs_action, NULL)


def forget_interrupt():
    atomic_exchange(&was_interrupted, 0)


cdef class Stop:
    cdef Machine *m
    cdef readonly int reason, instruction, lane

    cdef Machine *machine(self) except NULL:
        if self.m == NULL:
            raise RuntimeError("the launch has gone on")
        return self.m

    def geometry(self, int row):
        if not 0 <= row < GEOMETRY_ROWS:
            raise IndexError(row)
        return tuple(self.machine().geometry[row])

    @property
    def box(self):
        return tuple(self.machine().box)

    @property
    def fault(self):
        return self.machine().fault

    def concerned(self):
        cdef Machine *m = self.machine()
        cdef const Instruction *ins = m.code + self.instruction
        cdef bytearray flags = bytearray(m.lanes)
        cdef int lane
        for lane in range(m.low, m.high):
            flags[lane] = test_of(m, ins, lane) if self.reason == STOP_POINT else is_active(m, lane)
        return flags

    def position(self, int lane):
        cdef Machine *m = self.machine()
        cdef const Suspended *part = m.suspended
        cdef int i
        if not 0 <= lane < m.lanes or self.reason == STOP_GROUP_ENDED:
            return -1
        if is_active(m, lane):
            return self.instruction
        for i in range(m.waiting_count):
            if has_lane(m.waiting[i].mask, lane):
                return m.waiting[i].place - m.code
        while part != NULL:
            if has_lane(part.mask, lane):
                return part.place - m.code
            for i in range(part.waiting_count):
                if has_lane(waiting_of(m, part)[i].mask, lane):
                    return waiting_of(m, part)[i].place - m.code
            part = part.next
        return -1

    def slot_address(self, int slot):
        cdef Machine *m = self.machine()
        if not 0 <= slot < m.slot_count:
            raise IndexError(slot)
        return <size_t>(m.registers + m.slots[slot].offset)

    def region_layout(self, int number):
        cdef Machine *m = self.machine()
        if not 0 <= number < m.region_count:
            raise IndexError(number)
        return <size_t>m.regions[number].data, m.regions[number].unit, m.words * CHUNK


cdef void call_python(Machine *m, int reason, int instruction, int lane) noexcept with gil:
    cdef Stop stopped = Stop.__new__(Stop)
    stopped.m, stopped.reason, stopped.instruction, stopped.lane = m, reason, instruction, lane
    try:
        (<object>(<State *>m.taps).owner).stopped(stopped)
    finally:
        stopped.m = NULL


cdef void stop(Machine *m, int reason, int instruction, int lane) noexcept nogil:
    cdef fenv_t kernels
    if m.taps.may_stop and not atomic_load(m.stop):
        fegetenv(&kernels)  # The kernel may flush denormals, which Python must not.
        fesetenv(FE_DFL_ENV)
        call_python(m, reason, instruction, lane)
        fesetenv(&kernels)
