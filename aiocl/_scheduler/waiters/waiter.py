"""One sleep of a task or thread, which any other thread can end."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from aiocl._core.pool import Pool

Result = TypeVar("Result")


class Pump(Protocol):
    """The part of a scheduler that a blocked thread has to drive itself."""

    pool: Pool

    def pump(self) -> None: ...
    def seconds_to_next_timer(self, at_most: float) -> float: ...
    def expire_overdue_timers(self) -> None: ...


class Waiter(ABC):
    """`wake` is called under the lock, from any thread, any number of times.

    The static methods are the other things that differ between trio, asyncio and plain threads.
    Here they have the meaning that suits a thread.

    Before it yields to an event loop, a waiter runs the signal handlers that were held back. They
    would otherwise raise inside the loop's own code, which can lose a task that way.
    """

    blocks_thread = False
    is_trios = False

    def __init__(self, pump: Pump, on_wake: Callable[[], None]) -> None:
        self._pump = pump
        self._is_woken = False
        self._on_wake = on_wake

    def wake(self) -> None:
        if not self._is_woken:
            self._is_woken = True
            self._on_wake()
            self._signal()

    @abstractmethod
    def _signal(self) -> None:
        """Have `sleep` return."""

    @abstractmethod
    async def sleep(self) -> None: ...

    @staticmethod
    @abstractmethod
    async def checkpoint() -> None:
        """Let other tasks run, and notice a cancellation."""

    @staticmethod
    async def shielded(work: Callable[[], Awaitable[None]]) -> None:
        """Await `work` to its end, even in a task that is being cancelled. It may be begun anew."""
        await work()

    @staticmethod
    async def in_thread(work: Callable[[], Result]) -> Result:
        """Call `work` where it holds up no other task. A cancellation does not wait for it."""
        return work()

    @staticmethod
    def actor() -> object:
        """The current task or thread."""
        return threading.current_thread()

    @staticmethod
    def has_deadline() -> bool:
        """Whether a sleep now is known to end by itself."""
        return False
