"""The scheduler's side of a command queue: which earlier commands a new one comes after."""

from collections import deque
from typing import Generic, TypeVar

from aiocl._model.enums import CommandType
from aiocl._scheduler.graph.command import Command, Failure, next_serial
from aiocl._scheduler.graph.observers import Edge, EdgeReason

_BARRIER = CommandType.BARRIER

Name = TypeVar("Name")


class GuaranteedOrder(Generic[Name]):
    """Which earlier commands of its queue OpenCL puts a new one after, by the caller's names.

    A marker reaches back to `limit` commands at most.
    """

    def __init__(self, out_of_order: bool, limit: int | None = None) -> None:
        self._out_of_order = out_of_order
        self._history: deque[Name] = deque(maxlen=limit)
        self._last_barrier: tuple[Name, ...] = ()

    def add(self, command: Command, name: Name, after_all: bool) -> tuple[Name, ...]:
        earlier = self._last_barrier
        if after_all or not self._out_of_order:
            earlier = tuple(self._history)
            self._history.clear()
        self._history.append(name)
        if command.kind is _BARRIER:
            self._last_barrier = (name,)
        return earlier


class Lane:
    """`out_of_order` is what the user asked for; `reorders` is what the semantics make of it."""

    def __init__(
        self, label: str | None, out_of_order: bool, reorders: bool, device: object, handle: object
    ) -> None:
        self.serial = next_serial()
        self.label = label
        self.out_of_order = out_of_order
        self.reorders = out_of_order and reorders
        self.device = device
        self.handle = handle  # the backend's own queue
        self.is_timed = True  # whether anything will ask for its commands' times
        self.pending: dict[Command, None] = {}
        self.unflushed: list[Command] = []
        self.lingering: dict[Command, None] = {}  # commands whose callbacks are due or running
        self.failed: dict[Failure, Command] = {}  # the first here to fail of each cause
        self._failed_barriers: dict[Failure, Command] = {}
        self._barriers: dict[Command, None] = {}
        self._frontier: dict[Command, None] = {}  # pending, and not yet behind a marker
        self._frontier_is_whole = True
        self._order = GuaranteedOrder[Command](out_of_order)

    def admit(self, command: Command, after_all: bool) -> list[Command] | None:
        """Add a command, and return the unreleased ones that it must follow."""
        pending = self.pending
        if not self.reorders:
            earlier = [next(reversed(pending))] if pending else None
        else:
            if after_all:
                earlier = list(self._frontier if self._frontier_is_whole else pending)
                self._frontier, self._frontier_is_whole = {}, True
            else:
                earlier = [next(reversed(self._barriers))] if self._barriers else None
            self._frontier[command] = None
            if command.kind is _BARRIER:
                self._barriers[command] = None
        pending[command] = None
        return earlier

    def release(self, command: Command) -> None:
        del self.pending[command]
        if self.reorders:
            self._frontier.pop(command, None)
            self._barriers.pop(command, None)

    def note_failure(self, command: Command, failure: Failure) -> None:
        self.failed.setdefault(failure, command)
        if command.kind is _BARRIER:
            self._failed_barriers.setdefault(failure, command)
        # A marker that fails early no longer stands for the commands before it.
        self._frontier_is_whole = False

    def failed_before(self, after_all: bool, even_observed: bool = False) -> Command | None:
        """A failed command that a new one would come after."""
        if not self.failed:
            return None
        among = self.failed if after_all or not self.out_of_order else self._failed_barriers
        while among:
            failure = next(iter(among))
            if even_observed or not failure.observed:
                return among[failure]
            del among[failure]
        return None

    def first_unobserved(self) -> Command | None:
        return next((c for failure, c in self.failed.copy().items() if not failure.observed), None)

    def forget_observed(self) -> None:
        """Keep a queue that fails and recovers for ever in flat memory."""
        for among in (self.failed, self._failed_barriers):
            while among and (failure := next(iter(among))).observed:
                del among[failure]

    def guaranteed_edges(self, command: Command, after_all: bool) -> list[Edge]:
        """The order that OpenCL promises, finished commands included. Only for instruments."""
        reason = EdgeReason.BARRIER if self.out_of_order else EdgeReason.QUEUE_ORDER
        return [Edge(earlier, reason) for earlier in self._order.add(command, command, after_all)]
