# Makes the host's bytes useless to it for a while.

cdef class Veil:
    cdef bint lift(self, bint restores) except -1:
        """Returns False, and writes nothing, if the host has changed or freed the memory."""
        take_faults()
        tell_sanitizer(self.spoilt, asan_allow)
        tripped = [(<Guard>guard).pages() for guard in self.guards if guard.has_tripped]
        try:
            if not self.open() or perform(FIND_UNSPOILT, self.spoilt, AT_HOME, AT_HOME) is not None:
                return False
            if tripped and not is_spoilt(b"".join(tripped)):
                return False
            if restores:
                deliver(self.spoilt, self.before)
        except OSError:
            return False
        return True

    cdef bint open(self) except -1:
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
    cdef Veil veil = Veil.__new__(Veil)
    veil.guards, veil.spoilt = [], ranges
    try:
        for start, end in sets.whole_pages(closable):
            veil.guards.append(Guard(start, end, subject, True))
    except OSError:  # The pages that are left get garbage.
        pass
    if veil.guards:
        closed = b"".join([(<Guard>guard).pages() for guard in veil.guards])
        veil.spoilt = sets.without(ranges, closed)
    veil.before = room_for(veil.spoilt, None)
    try:
        perform(COPY, veil.spoilt, veil.before, AT_HOME)
        perform(SPOIL, veil.spoilt, AT_HOME, AT_HOME)
    except OSError:
        veil.open()
        raise
    tell_sanitizer(veil.spoilt, asan_forbid)
    return veil
