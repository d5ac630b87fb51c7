"""Events: the handle on a command, and the gate that the user opens."""

from __future__ import annotations

import contextvars
import numbers
from collections.abc import Callable, Generator, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from aiocl._host.event_fields import EventFields
from aiocl._host.print_capture import captured_text
from aiocl._model import (
    CommandCancelled,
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
    from aiocl._host.futures import DoneCallbacks


class Profile(NamedTuple):
    """When a command reached each status, in nanoseconds of `time.monotonic_ns`."""

    queued: int
    submitted: int
    started: int
    ended: int

    @property
    def duration(self) -> int:
        return self.ended - self.started


class Event(EventFields, CommandHandle):
    """One enqueued command. Awaiting it raises if the command failed."""

    __slots__ = ("__weakref__",)

    def __repr__(self) -> str:
        status = self._command.peek_status()
        return f"<aiocl.Event {self._command}: {Status(status).name if status >= 0 else status}>"

    def __hash__(self) -> int:
        # `asyncio.wait` keeps events in sets, whose order must be the same in every replay.
        return self._command.serial - self.context._first_serial

    def __await__(self) -> Generator[Any, None, None]:
        return self.wait().__await__()

    async def wait(self) -> None:
        """Wait for the command to end. Cancelling the wait leaves the command running."""
        command = self._command
        try:
            await wait_for(self.context._scheduler, (command,))
        finally:
            # An exception's traceback holds this frame, and may last until a full collection of
            # garbage. It must not keep the event's printf output, which can take 64 MiB.
            del self
        if command.failure is not None:
            command.raise_failure()

    async def printf_output(self) -> str:
        """Wait for a launch that has `capture_printf`, and give what it printed, even if it failed.

        This neither raises the launch's failure nor observes it.
        """
        if self._capture is None:
            raise Error(f"{self._command} is not a launch with capture_printf=True")
        await wait_for(self.context._scheduler, (self._command,))
        return await captured_text(self._capture)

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
        site = scheduler.locate()
        call = Call(CallKind.EVENT, callback, (self,), site, command.scope, command, int(on))
        scheduler.add_callback(command, call)

    def cancel(self) -> bool:
        """Stop the command, even in mid-kernel, and fail its dependents. False if too late."""
        return self.context._scheduler.cancel(self._command)

    # The rest is what `asyncio.wait` and its callers use of a future. An event must never pass
    # `asyncio.isfuture`, though. `wait_for` and `gather` would then cancel the command itself,
    # where they now cancel a task that waits for it.

    def done(self) -> bool:
        """Whether the command has ended. Unlike `status`, this does not observe a failure."""
        scheduler, command = self.context._scheduler, self._command
        scheduler.refresh(command)
        if command.done:
            scheduler.note_completion_seen(command)
            return True
        return scheduler.breakage is not None  # A wait would then raise at once.

    def cancelled(self) -> bool:
        """Whether the command has ended with `CommandCancelled`."""
        return self.done() and isinstance(self._command.error(), CommandCancelled)

    def result(self) -> None:
        """For a command that has ended, raise its failure if it has one, as a wait would."""
        if (error := self.exception()) is not None:
            raise error.with_traceback(None)

    def exception(self) -> Error | None:
        """For a command that has ended, what a wait would raise. That then counts as observed."""
        command = self._command
        if not self.done():
            from aiocl._host.futures import NotDoneError

            raise NotDoneError(f"{command} has not ended yet: await it first")
        if not command.done:
            try:
                self.context._scheduler.check_whole()
            except Error as breakage:
                return breakage
        command.observe_status()
        return command.error()

    def add_done_callback(
        self, callback: Callable[[Event], object], *, context: contextvars.Context | None = None
    ) -> None:
        """Have the running asyncio loop call `callback(event)` once the command has ended."""
        from aiocl._host.futures import DoneCallbacks

        check_callable(callback, "callback")
        scheduler = self.context._scheduler

        def get_or_make() -> DoneCallbacks:
            self._done_callbacks = self._done_callbacks or DoneCallbacks(scheduler, self._command)
            return self._done_callbacks

        scheduler.locked(get_or_make).add(callback, self, context)

    def remove_done_callback(self, callback: Callable[[Event], object]) -> int:
        """Undo `add_done_callback`, and say how many calls of `callback` that has prevented."""
        return 0 if self._done_callbacks is None else self._done_callbacks.remove(callback)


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
