"""What a scheduler needs from the event loop that its context was opened under."""

from collections.abc import Callable
from typing import Protocol

from aiocl._scheduler.graph import Call


class LoopAdapter(Protocol):
    """Gives a scheduler tasks or threads. Its methods suit any thread, and run no user's code."""

    runners_are_threads: bool
    """Whether a runner is a thread, which a call holds up, and not a task."""

    def needs_this_thread(self, call: Call) -> bool:
        """Whether `call` can run only on the event loop of the current thread."""

    def start_runner(self) -> None:
        """Have a task or thread take calls from `Runners.take` until there are none."""

    def call_later(self, seconds: float, action: Callable[[], None]) -> None: ...

    def pump_soon(self) -> None:
        """Have `Scheduler.pump` called, on the caller's own loop if that spares waking a thread."""

    def build_began(self) -> None:
        """A started build must be IN_PROGRESS until its task next awaits.

        If the pump is not on the caller's loop, that takes `Scheduler.hold_builds`. This is
        called under the lock, before the build can end.
        """
