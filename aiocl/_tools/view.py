"""The one view that tools have of a context."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar, TypeVarTuple

from aiocl._devices import Backend, SVMSpace
from aiocl._devices.interpreter import InterpreterBackend
from aiocl._model import Device, Error, Site, Storage
from aiocl._scheduler import (
    Call,
    Chooser,
    Command,
    FaultInjector,
    Observer,
    Scheduler,
    Wait,
    explain,
    explain_calls,
)

if TYPE_CHECKING:
    from aiocl._model import Finding

Given = TypeVarTuple("Given")
Result = TypeVar("Result")
Wanted = TypeVar("Wanted", bound=Observer)


class CommandHandle:
    """The base of `Event`, by which a tool finds the command that an event stands for."""

    __slots__ = ()
    _command: Command

    @staticmethod
    def command_of(handle: CommandHandle) -> Command:
        return handle._command


class Finder(Observer, ABC):
    """An observer that finds bugs. Other tools can list them without loading the checks."""

    @abstractmethod
    def findings(self) -> list[Finding]:
        """Those so far. Call it under the lock, or once the context has closed."""

    @abstractmethod
    def early_findings(self) -> list[Finding]:
        """Those of the running launches, which join `findings` only as each launch ends."""


class ContextView:
    """What a tool may see of a context, and do to it. Any thread may use it."""

    def __init__(
        self, scheduler: Scheduler, devices: Sequence[Device], backend: Backend, svm: SVMSpace
    ) -> None:
        self._scheduler = scheduler
        self._backend = backend
        self._svm = svm
        self.devices = devices
        self.drop_after_unlocking = scheduler.drop_after_unlocking
        """Inside a hook: drop what may have a destructor, which must not run under the lock."""
        self.locate_addresses: Callable[[Sequence[int]], Site] | None = None
        """In a program that is not written in Python: the site of a stack of return addresses."""

    # Observing

    def observe(self, observer: Observer) -> None:
        """Call its hooks from now on. One that needs the whole story must come before any work."""
        self._scheduler.observers.add(observer)

    def observer(self, kind: type[Wanted]) -> Wanted | None:
        """The first observer of that class, if there is one."""
        return next((o for o in self._scheduler.observers.members if isinstance(o, kind)), None)

    @property
    def observers(self) -> Observer:
        """All the observers as one, for a tool that has news for the others."""
        return self._scheduler.observers

    def locked(self, action: Callable[[*Given], Result], /, *arguments: *Given) -> Result:
        """Call `action` while no hook runs and nothing in any context changes."""
        return self._scheduler.locked(action, *arguments)

    def locate(self) -> Site:
        """The place in the user's program that made the current call."""
        return self._scheduler.locate()

    # The state at this moment

    @property
    def is_closed(self) -> bool:
        return self._scheduler.closed

    @property
    def interruption(self) -> BaseException | None:
        """What ended the context's block before it could wait for all the work."""
        return self._scheduler.interruption

    @property
    def interprets(self) -> bool:
        """Whether its kernels run on the interpreter, and not on an installed driver."""
        return isinstance(self._backend, InterpreterBackend)

    def is_idle(self) -> bool:
        """Whether nothing in the context can progress until the user's own code acts."""
        return self._scheduler.is_idle()

    def pending(self) -> list[Command]:
        """The commands, user events and builds that are still in the graph, oldest first."""
        return list(self._scheduler.graph.pending)

    def has_pending(self) -> bool:
        return bool(self._scheduler.graph.pending)

    def waits(self) -> list[Wait]:
        return list(self._scheduler.waits)

    def running_calls(self) -> list[Call]:
        return list(self._scheduler.calls.running)

    def explain(self, subject: str) -> str:
        """A line for each chain of unfinished work. `subject` waits for those that no wait does."""
        return explain(self._scheduler, subject, self._scheduler.root)

    def explain_calls(self) -> list[str]:
        """A line for each callback that is running, has yet to run, or will never be called."""
        return explain_calls(self._scheduler)

    def withholds_a_callback(self) -> bool:
        """Whether the semantics have dropped a COMPLETE callback, which OpenCL does not allow."""
        dropped = self._scheduler.calls.dropped.copy()
        return any(call.command is not None and not call.trigger for call in dropped)

    def findings(self) -> list[Finding]:
        """What the checks have found so far, if the context has any."""
        finders = (o for o in self._scheduler.observers.members if isinstance(o, Finder))
        return [finding for finder in finders for finding in self.locked(finder.findings)]

    def find_svm(self, address: int) -> Storage | None:
        """Inside a hook: the SVM allocation that holds `address`, or did until lately."""
        return self._svm.find(address)

    # Steering

    def locate_with(self, locate: Callable[[], Site]) -> None:
        """For a tool that needs stacks, or a program that is not written in Python."""
        self._scheduler.locate = locate

    def print_with(self, write: Callable[[bytes], None]) -> None:
        """Send the interpreter's `printf` there. A driver prints for itself."""
        if isinstance(self._backend, InterpreterBackend):
            self._backend.printer.write = write

    def choose_with(self, chooser: Chooser, deterministic: bool) -> None:
        """Before any work, have `chooser` decide wherever the semantics say "any".

        If `deterministic`, builds and jobs run one at a time on the thread that makes them ready,
        so that nothing else has a say in the order of things.
        """
        self._scheduler.choices.chooser = chooser
        self._scheduler.choices.deterministic = deterministic

    def inject(self, faults: FaultInjector) -> None:
        self._scheduler.inject(faults)

    def fail(self, commands: Sequence[Command], error: Error) -> None:
        """Under the lock, fail unfinished commands with one cause, which begins at the first."""
        self._scheduler.graph.fail(commands, error)

    def comes_to_rest(self, deadline: float) -> bool:
        """Drive the context from this thread until it `is_idle`, or until `deadline`."""
        while not self.is_idle():
            if time.monotonic() > deadline:
                return False
            time.sleep(0.001)
            self._scheduler.pump()
            self._scheduler.expire_overdue_timers()
        return True

    def cancel_everything(self, error: Error) -> None:
        """Fail all that is unfinished, as if the user had. The context goes on working."""
        self._scheduler.cancel_everything(error)

    def stop(self) -> None:
        """Cancel all work and calls, now and from now on."""
        self._scheduler.stop(self._scheduler.root)
