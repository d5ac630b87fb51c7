"""The nodes of the event graph. Commands, user events and builds are all a `Command`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from time import monotonic_ns
from typing import TYPE_CHECKING, Any, Final, Protocol

from aiocl._model.enums import CommandType, ErrorCode, Status
from aiocl._model.errors import CommandError, DependencyError, Error, named_code
from aiocl._model.site import Site, format_site

if TYPE_CHECKING:
    from aiocl._core.pool import Job
    from aiocl._scheduler.graph.calls import Call
    from aiocl._scheduler.graph.queue_state import Lane
    from aiocl._scheduler.waiters.waiter import Waiter

# Plain integers, because looking up an enum's member costs as much as a transition.
COMPLETE: Final = int(Status.COMPLETE)
RUNNING: Final = int(Status.RUNNING)
SUBMITTED: Final = int(Status.SUBMITTED)
QUEUED: Final = int(Status.QUEUED)
FAILED: Final = -1

TRANSITIONS: Final = {
    QUEUED: (SUBMITTED, FAILED),
    SUBMITTED: (RUNNING, COMPLETE, FAILED),
    RUNNING: (COMPLETE, FAILED),
    COMPLETE: (),
    FAILED: (),
}

next_serial = itertools.count(1).__next__
"""Numbers commands, queues, calls and allocations in the order of their making."""


class Executor(Protocol):
    """Carries out commands. Every method is called under the lock, so none may wait."""

    runs_ahead: bool
    """Whether it takes a command early, once it already holds all that the command waits for."""

    def start(self, command: Command) -> Job | bool:
        """Begin `command.operation`, or raise the command's error.

        Returns a job for the scheduler to run, True if the work is done already, or False if
        `Scheduler.report` will be called when it is.
        """

    def conclude(self, command: Command, job: Job) -> Error | None:
        """What came of a job that has ended."""

    def stop(self, command: Command) -> None:
        """Ask for an early end of work that will be reported. The report is still due."""


class Failure:
    """One first cause, shared by every command that failed because of it."""

    __slots__ = ("error", "observed", "observed_at", "origin", "unobserved")

    def __init__(self, error: Error, origin: Command, unobserved: dict[Failure, None]) -> None:
        self.error = error
        self.origin = origin.serial
        self.observed = False
        self.observed_at = 0  # a serial; it stays 0 if the user caused the failure
        self.unobserved = unobserved
        unobserved[self] = None

    def observe(self, caused_by_user: bool = False) -> None:
        if not (self.observed or caused_by_user):
            self.observed_at = next_serial()
        self.observed = True
        self.unobserved.pop(self, None)

    def was_unobserved_at(self, serial: int) -> bool:
        return not self.observed or self.observed_at > serial


class Command:
    """An event, its dependencies and its work. Only the graph changes one, under the lock."""

    __slots__ = (
        "ahead",
        "blockers",
        "callbacks",
        "code",
        "covered",
        "dependents",
        "done",
        "ended_ns",
        "executor",
        "failure",
        "fill_times",
        "followers",
        "follows",
        "job",
        "kind",
        "label",
        "lane",
        "name",
        "on_end",
        "open_calls",
        "operation",
        "queued_ns",
        "released",
        "serial",
        "site",
        "started_ns",
        "status",
        "submitted_ns",
        "waiters",
        "waits_on",
        "worker",
        "working",
    )

    def __init__(
        self,
        kind: CommandType | None,
        name: str,
        label: str | None,
        site: Site,
        lane: Lane | None = None,
        executor: Executor | None = None,
        operation: Any = None,
    ) -> None:
        self.serial = next_serial()
        self.kind = kind  # None for a compile, link or build
        self.name = name
        self.label = label
        self.site = site
        self.lane = lane
        self.executor = executor
        self.operation = operation  # keeps the command's memory alive until it ends
        self.status = QUEUED
        self.failure: Failure | None = None  # set at once, even while the work is stopping
        self.code = 0  # the status to show once there is a failure
        self.working = False  # its executor or its job has it
        self.ahead = False  # an executor that runs ahead has been given it
        self.done = False  # its status is final and its work is over
        self.released = False  # done, and no longer holding anything back
        self.job: Job | None = None
        self.on_end: Callable[[Command], None] | None = None  # runs under the lock

        # Edges to unfinished commands: by wait list, and by the order of the queue.
        self.waits_on: list[Command] | None = None
        self.dependents: list[Command] | None = None
        self.follows: list[Command] | None = None
        self.followers: list[Command] | None = None
        self.blockers = 0  # those edges, plus one while it awaits a flush
        self.covered = 0  # how many of them the executor will enforce itself

        self.callbacks: list[Call] | None = None  # not yet due
        self.open_calls = 0  # due or running
        self.waiters: list[Waiter] | None = None

        self.queued_ns = monotonic_ns()
        self.submitted_ns = self.started_ns = self.ended_ns = 0
        self.fill_times: Callable[[Command], None] | None = None  # for when they are asked for
        self.worker = -1

    def __str__(self) -> str:
        if self.kind is CommandType.USER:
            named = f" `{self.label}`" if self.label else ""
            return f"the user event{named} made at {format_site(self.site)}"
        return f"`{self.label or self.name}` ({format_site(self.site)})"

    def peek_status(self) -> int:
        """The status that a query gives, without counting as an observation."""
        return self.status if self.failure is None else self.code

    def observe_status(self) -> int:
        if self.failure is None:
            return self.status
        if self.code:
            self.failure.observe()
        return self.code

    def shown(self, status: int) -> int:
        """`status` by its name, unless it is a number that the user chose."""
        if status >= 0:
            return Status(status)
        return self.code if self.kind is CommandType.USER else named_code(status)

    def error(self) -> Error | None:
        """What a wait raises, without counting as an observation."""
        failure = self.failure
        if failure is None or not self.code:
            return None
        if failure.origin == self.serial:
            return failure.error
        cause = str(failure.error).partition("\n")[0]
        error = DependencyError(f"{self} did not run because {cause}", self.code)
        error.__cause__ = failure.error
        return error

    def raise_failure(self) -> None:
        if self.failure is not None and (error := self.error()) is not None:
            self.failure.observe()
            raise error.with_traceback(None)


def failure_of(command: Command, what: str, cause: BaseException, wrap: bool = False) -> Error:
    """`cause` as the error of `command`."""
    if isinstance(cause, Error) and not wrap:
        return cause
    code = ErrorCode.OUT_OF_HOST_MEMORY if isinstance(cause, MemoryError) else None
    error = CommandError(f"{command} {what}{'' if wrap else ':'} {cause!r}", code)
    error.__cause__ = cause
    return error
