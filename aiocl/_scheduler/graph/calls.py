"""Calls into the user's code: callbacks, and Python functions that are commands."""

from __future__ import annotations

import contextvars
import enum
import sys
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from trio.lowlevel import current_trio_token, disable_ki_protection, in_trio_run

from aiocl._model.site import Site
from aiocl._scheduler.graph.choices import Choices
from aiocl._scheduler.graph.command import COMPLETE, Command, Failure, next_serial

# Callbacks that set off callbacks inside themselves go to a runner before the stack runs out.
MAX_NESTING = 16

CURRENT: contextvars.ContextVar[Call | None] = contextvars.ContextVar("aiocl.call", default=None)


class CallKind(enum.StrEnum):
    EVENT = "event callback"
    BUILD = "build callback"
    ERROR = "error callback"
    DESTRUCTOR = "destructor callback"
    SVM_FREE = "SVM free callback"
    FUNCTION = "host function"


class Call:
    """One call of a plain or async function. An event's gets the status as its last argument."""

    def __init__(
        self,
        kind: CallKind,
        function: Callable[..., object],
        arguments: tuple[object, ...],
        site: Site,
        command: Command | None = None,
        trigger: int = COMPLETE,
    ) -> None:
        self.serial = next_serial()
        self.kind = kind
        self.function = function
        self.arguments = arguments
        self.site = site
        self.command = command
        self.trigger = trigger
        self.variables = contextvars.copy_context()
        self.loop = current_loop()
        self.reveals: Failure | None = None  # observed once the call begins
        self.owner: Calls | None = None  # while it runs
        self.depth = 0
        self.coroutine: Coroutine[Any, Any, object] | None = None
        self.actor: object = None  # the task or thread that runs it
        self.error: BaseException | None = None  # only during `call_finished`
        self.cancelled = False
        self.cancel: Callable[[], object] | None = None  # from any thread, once it is in a task

    def invoke(self) -> BaseException | None:
        """Call the function, and return what it raised. An async one leaves `coroutine` set."""
        self.actor = threading.current_thread()
        try:
            result = self.variables.run(_unprotected, self)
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


@disable_ki_protection
def _unprotected(call: Call) -> object:
    CURRENT.set(call)
    return call.function(*call.arguments)


def _is_future(value: object) -> bool:
    """Such as `asyncio.gather` and `run_in_executor` return."""
    return "asyncio" in sys.modules and bool(sys.modules["asyncio"].isfuture(value))


async def _wait_for(future: Any) -> None:
    await future


def current_loop() -> object:
    """The trio token or asyncio loop of this thread, or None."""
    if in_trio_run():
        return current_trio_token()
    find = getattr(sys.modules.get("asyncio"), "_get_running_loop", None)
    return find and find()


def current_call() -> Call | None:
    """The callback or host function that this code is running in."""
    call = CURRENT.get()
    return call if call is not None and call.owner is not None else None


class Calls:
    """Where each call stands, between becoming due and returning. Used under the lock."""

    def __init__(self, choices: Choices, delay: Callable[[float, Callable[[], None]], None]):
        self._choices = choices
        self._semantics = choices.semantics
        self._delay = delay
        self._delayed: deque[Call] = deque()
        self.due: deque[Call] = deque()  # for a runner, one at a time
        self.urgent: deque[Call] = deque()  # for a runner, whatever else is running
        self.here: deque[Call] = deque()  # for this thread, as soon as it lets go of the lock
        self.held: deque[Call] = deque()  # for the next wait
        self.running: dict[Call, None] = {}
        self.turn: Call | None = None  # the running callback that keeps `due` waiting
        self.blocked = 0  # running calls that are parked in one of this context's waits
        self.set_off_by_user = True

    def fire(self, command: Command) -> None:
        """Make the callbacks due whose status `command` has reached."""
        status, callbacks = command.status, command.callbacks or []
        if status > COMPLETE and self._choices.holds_early_callbacks:
            return
        command.callbacks = [call for call in callbacks if call.trigger < status] or None
        reached = [call for call in callbacks if call.trigger >= status]
        place = self._semantics.callback_thread
        for call in sorted(reached, key=lambda call: -call.trigger):
            if call.kind is not CallKind.EVENT:
                self.route(call)
            elif place == "waiter":
                self.route(call, self.held)
            else:
                self.route(call, self.here if place == "trigger" and self.set_off_by_user else None)

    def register(self, command: Command, call: Call) -> None:
        if command.status > call.trigger:
            command.callbacks = command.callbacks or []
            command.callbacks.append(call)
        else:
            places = {"later": None, "inside_call": self.here, "at_next_wait": self.held}
            late = self._semantics.late_callback if call.kind is CallKind.EVENT else "later"
            self.route(call, places[late])

    def route(self, call: Call, place: deque[Call] | None = None) -> None:
        """Make a call due: in `place`, or else for a runner."""
        command = call.command
        if command is not None:
            if call.kind is CallKind.EVENT:
                status = self._choices.callback_status(command, call.trigger)
                if status is None:
                    return
                call.arguments += (command.shown(status),)
                call.reveals = command.failure if status < 0 else None
            elif call.kind is CallKind.BUILD:
                call.reveals = command.failure
            command.open_calls += 1
            if command.lane is not None:
                command.lane.lingering[command] = None
        if place is self.here:
            outer = current_call()
            call.depth = outer.depth + 1 if outer else 0
            if call.depth >= MAX_NESTING:
                place, call.depth = None, 0
        if place is not None:
            place.append(call)
        elif self._semantics.callback_delay:
            if not self._delayed:
                self._delay(self._semantics.callback_delay, self._end_delay)
            self._delayed.append(call)
        else:
            self.due.append(call)

    def _end_delay(self) -> None:
        self.due.extend(self._delayed)
        self._delayed.clear()

    def has_work(self) -> bool:
        """Whether a runner could take something now."""
        return bool(self.urgent or (self.due and self.turn is None))

    def take(self) -> Call | None:
        """A call for a runner, given `has_work`; None if the chooser lets the host go first."""
        if self.urgent:
            return self.urgent.popleft()
        self.turn = self._choices.next_callback(self.due, True)
        return self.turn

    def take_all(self, place: deque[Call]) -> list[Call]:
        taken = []
        while place:
            call = self._choices.next_callback(place, False)
            assert call is not None
            taken.append(call)
        return taken

    def pass_turn(self, call: Call) -> None:
        """`call` is waiting, so the next callback can begin if the semantics allow it."""
        if self.turn is call and self._semantics.callbacks_overlap != "never":
            self.turn = None

    def idle(self) -> bool:
        """Whether no call can make progress by itself."""
        return not (self.has_work() or self.here) and len(self.running) == self.blocked
