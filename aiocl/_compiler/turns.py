"""Lets one build at a time run Python code.

Because of the GIL, several would finish no sooner. They would also compete with the event loop
for the GIL, which it needs several times for each step.

Nothing but speed depends on the turns. So a build goes on without one if the build before it seems
to be stuck, as it is after a fork, at exit, or if a finaliser has interrupted it.
"""

import threading
import time

SLICE_SECONDS = 0.01
PATIENCE_SECONDS = 0.2

# The builds form a line. Each holds a lock until its turn is over, and the next waits for that.
_last_in_line = threading.Lock()


class Turn:
    def __init__(self) -> None:
        self._place = threading.Lock()
        self._until = float("inf")

    def take(self) -> None:
        global _last_in_line
        self._place = threading.Lock()
        self._place.acquire()
        ahead, _last_in_line = _last_in_line, self._place
        ahead.acquire(timeout=PATIENCE_SECONDS)
        self._until = time.monotonic() + SLICE_SECONDS

    def give_up(self) -> None:
        if self._until < float("inf"):
            self._until = float("inf")
            self._place.release()

    def share(self) -> None:
        """Go to the end of the line, if this turn has lasted long enough."""
        if time.monotonic() > self._until:
            self.give_up()
            self.take()
