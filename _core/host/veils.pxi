# Makes the host's bytes useless to it for a while.

cdef enum:
    MOST_SPARE_BYTES = 16384

cdef HostCopy spare_before = None


cdef class Veil:
    def __dealloc__(self):
        global spare_before
        if self.before is not None and self.before.size <= MOST_SPARE_BYTES:
            spare_before = self.before

    cdef bint lift(self, bint restores) except -1:
        """Returns False, and writes nothing, if the host has changed or freed the memory."""
        cdef Guard guard
        cdef bytes tripped = b""
        take_faults()
        tell_sanitizer(self.spoilt, asan_allow)
        for guard in self.guards:
            if guard.slot.trips:
                tripped += sets.between(guard.slot.start, guard.slot.end)
        try:
            if not self.open() or perform(FIND_UNSPOILT, self.spoilt, AT_HOME, AT_HOME) is not None:
                return False
            if tripped and not is_spoilt(tripped):
                return False
            if restores:
                deliver(self.spoilt, self.before)
        except OSError:
            return False
        return True

    cdef bint open(self) except -1:
        cdef Guard guard
        cdef bint is_there = True
        for guard in self.guards:
            try:
                guard.lift()
            except OSError:
                is_there = False
        return is_there


cdef deliver(bytes ranges, HostCopy data):
    """Copy to the host, right after a `lift`. That has put our handler first already."""
    perform(COPY, ranges, AT_HOME, data)


cdef Veil veil_over(bytes ranges, bytes closable, subject):
    """Hide `ranges`. The whole pages in `closable` get guards, and the rest get garbage.

    A page that also holds something else is never closed, since a system call on that would fail.
    This raises OSError if the memory is not there. Our handler must be the first already.
    """
    global spare_before
    cdef Veil veil = Veil.__new__(Veil)
    cdef Guard guard
    cdef bytes pages = sets.whole_pages(closable)
    cdef const int64_t *run = sets.first_pair(pages)
    veil.guards = []
    try:
        while run < sets.after_last_pair(pages):
            split_off_if_repeated(run[0], run[1])
            guard = Guard.__new__(Guard)
            guard.begin(run[0], run[1], subject, True)
            veil.guards.append(guard)
            run += 2
    except OSError:  # The pages that are left get garbage.
        pages = pages[: 16 * len(veil.guards)]
    veil.spoilt = sets.without(ranges, pages)
    veil.before, spare_before = room_for(veil.spoilt, spare_before), None
    try:
        perform(COPY, veil.spoilt, veil.before, AT_HOME)
        perform(SPOIL, veil.spoilt, AT_HOME, AT_HOME)
    except OSError:
        veil.open()
        raise
    tell_sanitizer(veil.spoilt, asan_forbid)
    return veil
