"""What the threads share that run a loop on behalf of contexts."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable

from aiocl._core.signals import run_signal_handlers
from aiocl._model import Error, ErrorCode
from aiocl._scheduler.engine import is_alone

PATIENCE_SECONDS = 0.1


class LoopThread(ABC):
    """It is a daemon thread, so that it never keeps a process alive."""

    def __init__(self, name: str) -> None:
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        try:
            if is_alone():
                raise RuntimeError("Python is exiting")
            self._start()
        except Exception as cause:
            message = f"cannot start the thread `{name}`: {cause}"
            raise Error(message, ErrorCode.OUT_OF_HOST_MEMORY) from cause

    @abstractmethod
    def _start(self) -> None:
        """Start `_thread`, and return once the loop can take work."""

    @abstractmethod
    def _run(self) -> None: ...

    @abstractmethod
    def _stop(self) -> None:
        """Have `_run` return soon."""

    def end(self) -> None:
        """Stop the loop, and wait for the thread."""
        self._stop()
        self._wait(self._join)

    def _join(self, seconds: float) -> bool:
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _wait(self, for_at_most: Callable[[float], bool]) -> None:
        """The thread may be stuck in the user's code, so a long wait can be interrupted."""
        if not is_alone() and threading.current_thread() is not self._thread:
            while not for_at_most(PATIENCE_SECONDS):
                run_signal_handlers()
