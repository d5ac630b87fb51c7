"""Notices a run that has stopped making progress in a way that its event loop cannot see."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Protocol

_SIGNAL = signal.SIGURG  # ignored by default, and rarely used
_PERIOD = 0.05


class Watched(Protocol):
    def progress(self) -> int:
        """A number that changes whenever it gets anywhere."""

    def interrupt(self) -> None:
        """Called, again and again, from a signal handler on its own thread. It may raise."""


class Watchdog:
    """Set `watched` for each run. Only a run on the main thread can be interrupted."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.watched: Watched | None = None
        self.overdue: Watched | None = None
        self._done = threading.Event()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            signals = threading.current_thread() is threading.main_thread()
            if signals:
                before = signal.signal(_SIGNAL, self._on_signal)
                stack.callback(signal.signal, _SIGNAL, before or signal.SIG_DFL)
            thread = threading.Thread(target=self._watch, args=(signals,), name="aiocl watchdog")
            thread.start()
            stack.callback(thread.join)
            stack.callback(self._done.set)
            yield

    def _on_signal(self, *_: object) -> None:
        if self.watched is not None and self.watched is self.overdue:
            self.watched.interrupt()

    def _watch(self, signals: bool) -> None:
        last, since = None, time.monotonic()
        while not self._done.wait(_PERIOD):
            watched = self.watched
            state = watched and (watched, watched.progress())
            if state != last:
                last, since = state, time.monotonic()
            elif watched is not None and time.monotonic() - since > self.seconds:
                self.overdue = watched
                if signals:
                    signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
