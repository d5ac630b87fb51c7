"""Events: the handle on a command, and the gate that the user opens."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from aiocl._model import (
    CommandError,
    CommandType,
    Error,
    ErrorCode,
    Status,
    check_callable,
    invalid,
    listed,
)
from aiocl._scheduler import Call, CallKind, Command, wait_for
from aiocl._tools import CommandHandle

if TYPE_CHECKING:
    from aiocl._host.context import Context
    from aiocl._host.queue import Queue


class Profile(NamedTuple):
    """When a command reached each status, in nanoseconds of `time.monotonic_ns`."""

    queued: int
    submitted: int
    started: int
    ended: int

    @property
    def duration(self) -> int:
        return self.ended - self.started


class Event(CommandHandle):
    """One enqueued command. Awaiting it raises if the command failed."""

    __slots__ = ("__weakref__", "context", "queue")

    def __init__(self, context: Context, queue: Queue | None, command: Command) -> None:
        self.context = context
        self.queue = queue
        self._command = command

    def __repr__(self) -> str:
        status = self._command.peek_status()
        return f"<aiocl.Event {self._command}: {Status(status).name if status >= 0 else status}>"

    def __await__(self) -> Generator[Any, None, None]:
        return self.wait().__await__()

    async def wait(self) -> None:
        """Wait for the command to end. Cancelling the wait leaves the command running."""
        command = self._command
        await wait_for(self.context._scheduler, (command,))
        if command.failure is not None:
            command.raise_failure()

    @property
    def status(self) -> int:
        """A `Status`, or the negative code of a failure, which then counts as observed."""
        return self.context._scheduler.status_of(self._command)

    @property
    def command_type(self) -> CommandType:
        assert isinstance(self._command.type, CommandType)
        return self._command.type

    @property
    def label(self) -> str | None:
        return self._command.label

    @property
    def profile(self) -> Profile:
        """The times of a command that has completed."""
        command = self._command
        if self.queue is None or not self.queue.profiling:
            reason = "it is not of a queue with profiling"
        elif not command.done or command.failure is not None:
            reason = "it has not completed"
        else:
            self.context._scheduler.note_completion_seen(command)
            if (fill_times := command.fill_times) is not None:
                fill_times(command)
                command.fill_times = None
            return Profile(
                command.queued_ns, command.submitted_ns, command.started_ns, command.ended_ns
            )
        raise Error(f"{command} has no times: {reason}", ErrorCode.PROFILING_INFO_NOT_AVAILABLE)

    def add_callback(
        self, callback: Callable[[Event, int], object], on: int = Status.COMPLETE
    ) -> None:
        """Call `callback(event, status)` once, when the event reaches `on` or fails."""
        check_callable(callback, "callback")
        if on not in (Status.SUBMITTED, Status.RUNNING, Status.COMPLETE):
            raise invalid(f"on must be SUBMITTED, RUNNING or COMPLETE, not {on!r}")
        scheduler, command = self.context._scheduler, self._command
        call = Call(CallKind.EVENT, callback, (self,), scheduler.locate(), command, int(on))
        scheduler.add_callback(command, call)

    def cancel(self) -> bool:
        """Stop the command, even in mid-kernel, and fail its dependents. False if too late."""
        return self.context._scheduler.cancel(self._command)


class UserEvent(Event):
    """An event whose status the user sets, once."""

    __slots__ = ()

    def complete(self) -> None:
        self._set(None)

    def fail(self, code: int = ErrorCode.INVALID_OPERATION) -> None:
        """End it with a negative `code`. Whatever waits on it fails too."""
        if not isinstance(code, numbers.Integral) or not -(2**31) <= code < 0:
            raise invalid(f"a user event fails with a negative code, not {code!r}")
        error = CommandError(f"{self._command} was failed with code {code:d}")
        error.code = code if isinstance(code, ErrorCode) else int(code)
        self._set(error)

    def _set(self, error: Error | None) -> None:
        if not self.context._scheduler.set_user_event(self._command, error):
            raise Error(f"{self._command} already has its status", ErrorCode.INVALID_OPERATION)


def commands_of(context: Context, events: Iterable[Event], name: str, code: int) -> list[Command]:
    """The commands behind a list of this context's events."""
    commands = []
    for event in events if type(events) is list else listed(events, name, code):
        if not isinstance(event, Event):
            raise Error(f"{name} must hold events, not {event!r}", code)
        if event.context is not context:
            raise Error(f"{event._command} is of another context", ErrorCode.INVALID_CONTEXT)
        commands.append(event._command)
    return commands
