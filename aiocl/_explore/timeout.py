"""Notices a trial that has stopped making progress in a way that its event loop cannot see.

A scenario may block its thread, for example in `time.sleep`. Only a signal can interrupt that.
"""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Protocol

from aiocl._tools import StallTimer

_SIGNAL = signal.SIGURG  # It is ignored by default, and programs rarely use it.


class Watched(Protocol):
    def progress(self) -> int:
        """A number that changes whenever it gets anywhere."""

    def interrupt(self) -> None:
        """A signal handler on the trial's thread calls this until the trial ends. It may raise."""


class TrialTimeout:
    """Each trial makes itself `watched`, and becomes `overdue` if it stands still for `seconds`.

    An overdue trial is also interrupted, but only if it runs on the main thread.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.watched: Watched | None = None
        self.overdue: Watched | None = None
        self.is_abandoned = False
        """Whether the caller has stopped waiting, so that no more trials are to be made."""
        self._looked_at: Watched | None = None
        self._can_interrupt = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            self._can_interrupt = threading.current_thread() is threading.main_thread()
            if self._can_interrupt:
                before = signal.signal(_SIGNAL, self._on_signal)
                stack.callback(signal.signal, _SIGNAL, before or signal.SIG_DFL)
            timer = StallTimer(self.seconds, self._progress, self._stalled)
            timer.start()
            stack.callback(timer.stop)
            yield

    def abandon(self) -> None:
        """From another thread: end the current trial as if it were overdue."""
        self.is_abandoned, self.overdue = True, self.watched

    def _on_signal(self, *_: object) -> None:
        if self.watched is not None and self.watched is self.overdue:
            self.watched.interrupt()

    def _progress(self) -> object:
        watched = self._looked_at = self.watched
        return watched and (watched, watched.progress())

    def _stalled(self) -> None:
        self.overdue = self._looked_at
        if self._can_interrupt:
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
