"""The nodes of the event graph, and the executors that do their work.

A queue's command, a user event and a build are all a `Command`. They differ in their `kind`, and
in the executor that they name.
"""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from time import monotonic_ns
from typing import Any, Final

from aiocl._core.pool import Job
from aiocl._model import (
    CommandError,
    CommandType,
    DependencyError,
    Error,
    ErrorCode,
    Site,
    Stage,
    Status,
    named_code,
    next_serial,
    printable,
)
from aiocl._scheduler.graph.failure import Failure
from aiocl._scheduler.graph.queue_state import QueueState
from aiocl._scheduler.graph.scope_state import ScopeState, Work
from aiocl._scheduler.graph.states import WAITING


class CommandKind(enum.StrEnum):
    QUEUED = "command"
    USER_EVENT = "user event"
    BUILD = "build"
    """A compile, a link or a build. The command's `stage` says which."""


class Started(enum.Enum):
    """What an executor says of work that is not a `Job` for the scheduler to run."""

    DONE = enum.auto()
    """There was so little to do that it is done already."""
    WILL_REPORT = enum.auto()
    """It goes on elsewhere, and the executor will call `Scheduler.report` once."""
    AS_CALL = enum.auto()
    """It is a function of the user's, which ends the command when it returns."""


DONE: Final = Started.DONE
WILL_REPORT: Final = Started.WILL_REPORT


class Executor(ABC):
    """Does the work of commands. Its methods are called under the lock, so they must not wait."""

    runs_ahead = False
    """Whether it keeps commands in order itself, as a driver does. It is then given a command as
    soon as it has all those that the command waits for."""

    polls = False
    """Whether a wait for one of its commands should begin with `poll`."""

    @abstractmethod
    def start(self, command: Command) -> Job | Started:
        """Begin `command.operation`, or raise the command's error."""

    @abstractmethod
    def stop(self, command: Command) -> None:
        """Try to end work early, as its command has failed. It still ends in the usual way."""

    def conclude(self, command: Command, must_end_here: bool) -> Error | Started | None:
        """The error, if any, of a command whose `job` has ended, or WILL_REPORT if more is to do.

        `must_end_here` says that the outcome should not depend on another thread's timing.
        """
        return None

    def failure_to_start(self, command: Command, cause: Error) -> Error:
        """The error of a command that `cause` kept from starting."""
        return cause

    def position(self, command: Command) -> str | None:
        """How far running work has got, if that is known. It helps to explain a hang."""
        return None

    async def poll(self, command: Command, checkpoint: Callable[[], Awaitable[None]]) -> bool:
        """Look for the command's end for a short while, without the lock.

        It awaits `checkpoint` between looks, and returns whether it did so at all.
        """
        return False


class Command(Work):
    """An event, its dependencies and its work. Only the scheduler changes one, under the lock."""

    def __init__(
        self,
        type: CommandType | Stage,
        name: str,
        label: str | None,
        site: Site,
        scope: ScopeState,
        queue: QueueState[Command] | None = None,
        executor: Executor | None = None,
        operation: Any = None,
    ) -> None:
        self.serial = next_serial()
        self.type = type
        self.name = name
        self.label = label
        self.site = site
        self.scope = scope
        self.queue = queue
        self.executor = executor
        self.operation = operation  # This keeps the command's memory alive until it ends.
        self.job: Job | None = None
        self.state = WAITING

        # A failure is recorded at once, even if the work takes a while to stop.
        self.failure: Failure | None = None
        self.code = 0  # The status to show once there is a failure.

        # The edges to unfinished commands: first by wait list, then by the order of the queue.
        self.waits_on: list[Command] | None = None
        self.dependents: list[Command] | None = None
        self.follows: list[Command] | None = None
        self.followers: list[Command] | None = None
        # The number of edges that hold it back, plus one while its queue awaits a flush.
        self.blockers = 0
        # An executor that runs ahead keeps the edges between its own commands, so a command is
        # ready once those are its only blockers. `ordered_by` is set when one has taken this.
        self.blockers_in_executor = 0
        self.ordered_by: Executor | None = None

        # `on_end` runs under the lock, before anything else can learn that the command has ended.
        self.on_end: Callable[[Command], None] | None = None
        self.open_calls = 0  # Its callbacks that are due or running.
        self.sleepers = None

        self.queued_ns = monotonic_ns()
        self.submitted_ns = self.started_ns = self.ended_ns = 0
        # A driver's own times take a while to read, so it may leave that until they are asked for.
        self.fill_times: Callable[[Command], None] | None = None
        self.worker = -1

    def __str__(self) -> str:
        if self.kind is CommandKind.USER_EVENT:
            named = f" `{printable(self.label)}`" if self.label else ""
            return f"the user event{named} made at {self.place}"
        return f"`{printable(self.label or self.name)}` ({self.place})"

    @property
    def place(self) -> str:
        """Where it was made, for a message: the line, and the scope if it has one."""
        return self.scope.locate(self.site)

    @property
    def kind(self) -> CommandKind:
        if self.queue is not None:
            return CommandKind.QUEUED
        return CommandKind.USER_EVENT if self.stage is None else CommandKind.BUILD

    @property
    def stage(self) -> Stage | None:
        """Whether a build compiles, links or does both. None for any other kind."""
        return self.type if isinstance(self.type, Stage) else None

    @property
    def done(self) -> bool:
        """Whether its status is final and its work is over."""
        return self.state.is_done

    @property
    def status(self) -> int:
        """The status of its state or, once it has ended in failure, a negative code."""
        if self.failure is not None and self.state.is_done:
            return self.code or self.failure.error.code
        return self.state.status

    def peek_status(self) -> int:
        """What a query gives, which shows a failure at once. This does not observe the failure."""
        return self.state.status if self.failure is None else self.code

    def observe_status(self) -> int:
        if self.failure is None:
            return self.state.status
        if self.code:
            self.failure.observe()
        return self.code

    def named_status(self, status: int) -> int:
        """`status` as a member of an enum, unless it is a number that the user chose."""
        if status >= 0:
            return Status(status)
        return self.code if self.kind is CommandKind.USER_EVENT else named_code(status)

    def error(self) -> Error | None:
        """What a wait would raise. This does not observe the failure."""
        failure = self.failure
        if failure is None or not self.code:
            return None
        if failure.origin == self.serial:
            return failure.error
        return self.dependency_error(failure.error)

    def dependency_error(self, cause: Error) -> DependencyError:
        error = DependencyError(f"{self} did not run because {cause}", self.code or None)
        error.__cause__ = cause
        return error

    def raise_failure(self) -> None:
        if self.failure is not None and (error := self.error()) is not None:
            self.failure.observe()
            raise error.with_traceback(None)


def command_error(message: str, cause: BaseException) -> CommandError:
    """A command's error for an exception of any type."""
    code = ErrorCode.OUT_OF_HOST_MEMORY if isinstance(cause, MemoryError) else None
    error = CommandError(f"{message} {cause!r}", code)
    error.__cause__ = cause
    return error
