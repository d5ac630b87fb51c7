"""What a scheduler is given from above: a home for its calls, and faults to inject."""

from collections.abc import Callable
from typing import Protocol

from aiocl._scheduler.graph.calls import Call
from aiocl._scheduler.graph.command import Command


class Home(Protocol):
    """Where a context's calls run. Its methods suit any thread, and run no code of the user's."""

    runners_block: bool
    """Whether a runner is a thread, which a call holds up, and not a task."""

    def needs_this_thread(self, call: Call) -> bool:
        """Whether `call` can run only on the event loop of the current thread."""

    def start_runner(self) -> None:
        """Have something call `take_call` until that says to stop."""

    def call_later(self, seconds: float, action: Callable[[], None]) -> None: ...

    def pump_soon(self) -> None: ...

    def build_began(self) -> None:
        """A home whose pump is not on the caller's loop may set `holds_builds` for one turn."""

    def interrupt(self) -> None:
        """A callback has raised: cancel the context's block, if there is one to cancel."""


class Faults:
    """Override these to inject faults. Each may raise the `Error` that the user is to get."""

    def before_allocation(self, size: int) -> None:
        """A buffer or SVM allocation is about to be made."""

    def before_start(self, command: Command) -> float:
        """A command or build (`kind` None) is about to start; return seconds to delay it."""
        return 0.0
