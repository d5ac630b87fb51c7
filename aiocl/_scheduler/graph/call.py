"""A call into the user's code: a callback, or a Python function that is a command."""

from __future__ import annotations

import contextvars
import enum
import sys
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from aiocl._core.signals import interruptible
from aiocl._model import Site, Status, next_serial, printable
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.failure import Failure
from aiocl._scheduler.graph.scope_state import Awaited, ScopeState, Work
from aiocl._scheduler.waiters import current_loop

_current: contextvars.ContextVar[Call | None] = contextvars.ContextVar("aiocl.call", default=None)


class CallKind(enum.StrEnum):
    EVENT = "event callback"
    BUILD = "build callback"
    ERROR = "error callback"
    DESTRUCTOR = "destructor callback"
    SVM_FREE = "SVM free callback"
    FUNCTION = "host function"


class Call(Work):
    """One call of a plain or async function.

    The callback of a command becomes due when the command reaches the status `trigger`. An event's
    callback then gets a status as its last argument.
    """

    def __init__(
        self,
        kind: CallKind,
        function: Callable[..., object],
        arguments: tuple[object, ...],
        site: Site,
        scope: ScopeState,
        command: Command | None = None,
        trigger: int = Status.COMPLETE.value,
    ) -> None:
        self.serial = next_serial()
        self.kind = kind
        self.function = function
        self.arguments = arguments
        self.site = site
        self.scope = scope
        self.sleepers = None
        self.command = command
        self.about = command
        """The command that it tells of. An SVM free callback has one, though it is not its own."""
        self.trigger = trigger
        self.variables = contextvars.copy_context()
        self.loop = current_loop()
        """The event loop from which it was added, if any."""
        self.reveals: Failure | None = None
        """The failure that the program observes by getting this call."""
        self.is_running = False
        self.blocked_on: Sequence[Awaited] = ()
        """What it sleeps on, while it is in a wait of its context that nothing else can end."""
        self.depth = 0
        """How many other callbacks it runs inside."""
        self.coroutine: Coroutine[Any, Any, object] | None = None
        self.actor: object = None
        """The task or thread that runs it."""
        self.cancelled = False
        self.cancel: Callable[[], object] | None = None
        """Cancels its task, once it has one. Any thread may call it."""

    def __str__(self) -> str:
        named = "" if self.name is None else f" `{printable(self.name)}`"
        return f"the {self.kind}{named} ({self.scope.locate(self.site)})"

    @property
    def name(self) -> str | None:
        """That of its function. One of the ICD's only calls a C pointer, and so has none."""
        if str(getattr(self.function, "__module__", "")).startswith("aiocl._icd"):
            return None
        name = str(getattr(self.function, "__qualname__", type(self.function).__name__))
        return name.rpartition("<locals>.")[2]

    def invoke(self) -> BaseException | None:
        """Call the function, and return what it raised. An async one leaves `coroutine` set."""
        self.actor = threading.current_thread()
        try:
            result = self.variables.run(_call_function, self)
        except BaseException as error:
            return error
        if isinstance(result, Coroutine):
            self.coroutine = result
        elif self.kind is CallKind.FUNCTION and _is_future(result):
            self.coroutine = _wait_for(result)
        return None

    def enter_task(self, task: object) -> None:
        """Make the current task this call's, with the context variables of whoever added it."""
        self.actor = task
        for variable, value in self.variables.items():
            variable.set(value)

    def request_cancel(self) -> None:
        self.cancelled = True
        if self.cancel is not None:
            self.cancel()


@interruptible
def _call_function(call: Call) -> object:
    _current.set(call)
    return call.function(*call.arguments)


def _is_future(value: object) -> bool:
    """Whether it is an asyncio future, such as `asyncio.gather` and `run_in_executor` return."""
    return "asyncio" in sys.modules and bool(sys.modules["asyncio"].isfuture(value))


async def _wait_for(future: Any) -> None:
    await future


def current_call() -> Call | None:
    """The callback or host function that this code is running in."""
    call = _current.get()
    return call if call is not None and call.is_running else None
