"""Measures how long some threads have had the chance to run."""

import os
import threading
import time

# The thread that looks may itself have been kept from running, with a lock that the others were
# asleep for. So only this much of the time between two looks counts as sleep.
_MOST_SLEEP_SECONDS = 0.002
_REST_SECONDS = 0.003


class ThreadClock:
    """A clock that stands still while one of its threads is waiting for a processor.

    A time limit on this clock means the same on a busy machine as on an idle one. It advances only
    in `look`, which should be called about once a millisecond while the time matters.
    """

    def __init__(self) -> None:
        self._now = self._last_active = 0.0
        self._looked_at = time.monotonic()
        self._cpu_seconds: dict[int, float] = {}

    def join(self) -> None:
        """Follow the current thread."""
        self._cpu_seconds.setdefault(threading.get_native_id(), time.thread_time())
        self._last_active = self._now

    def leave(self) -> None:
        """Stop following the current thread."""
        self._cpu_seconds.pop(threading.get_native_id(), None)

    def is_at_rest(self) -> bool:
        """Whether all the threads slept through the last few looks."""
        return not self._cpu_seconds or self._now - self._last_active >= _REST_SECONDS

    def look(self) -> float:
        """Advance the clock, and return its time in seconds."""
        before, self._looked_at = self._looked_at, time.monotonic()
        used, used_by_awake = 0.0, []
        for thread, earlier in list(self._cpu_seconds.items()):
            try:
                is_awake, seconds = _is_awake(thread), _cpu_seconds(thread)
            except OSError:  # It has ended, or belongs to the parent of this fork.
                del self._cpu_seconds[thread]
                continue
            self._cpu_seconds[thread] = seconds
            used = max(used, seconds - earlier)
            if is_awake:
                used_by_awake.append(seconds - earlier)
        slept = min(self._looked_at - before, _MOST_SLEEP_SECONDS)
        self._now += min(used_by_awake, default=max(used, slept))
        if used or used_by_awake:
            self._last_active = self._now
        return self._now


def seconds_if_asleep(thread: int) -> float | None:
    """The processor time that a thread has used, or None if it is awake."""
    try:
        return None if _is_awake(thread) else _cpu_seconds(thread)
    except OSError:  # It has ended.
        return 0.0


def _is_awake(thread: int) -> bool:
    """Whether it is running, or waiting only for a processor or a disk."""
    descriptor = os.open(f"/proc/self/task/{thread}/stat", os.O_RDONLY)
    try:
        return os.read(descriptor, 128).rpartition(b") ")[2].startswith((b"R", b"D"))
    finally:
        os.close(descriptor)


def _cpu_seconds(thread: int) -> float:
    # This is how Linux numbers a thread's clock. `pthread_getcpuclockid` gives the same number, but
    # may crash if the thread has ended.
    return time.clock_gettime(~thread << 3 | 6)
