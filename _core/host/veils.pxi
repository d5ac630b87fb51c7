# Makes the host's bytes useless to it for a while.

cdef class Veil:
    cdef list guards
    cdef bytes spoilt
    cdef HostCopy before

    def __init__(self, bytes ranges not None, bytes closable not None, subject):
        self.guards, self.spoilt = [], ranges
        try:
            for start, end in sets.whole_pages(closable):
                self.guards.append(Guard(start, end, subject, True))
        except OSError:  # The pages that are left get garbage.
            pass
        if self.guards:
            closed = b"".join([(<Guard>guard).pages() for guard in self.guards])
            self.spoilt = sets.without(ranges, closed)
        self.before = HostCopy(self.spoilt)
        take_faults()
        try:
            perform(COPY, self.spoilt, self.before, AT_HOME)
            perform(SPOIL, self.spoilt, AT_HOME, AT_HOME)
        except OSError:
            self.open()
            raise
        tell_sanitizer(self.spoilt, asan_forbid)

    def lift(self, bint restores):
        tell_sanitizer(self.spoilt, asan_allow)
        tripped = [(<Guard>guard).pages() for guard in self.guards if guard.has_tripped]
        try:
            if not (self.open() and is_spoilt(self.spoilt)):
                return False
            if tripped and not is_spoilt(b"".join(tripped)):
                return False
            if restores:
                copy(self.spoilt, AT_HOME, self.before)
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
