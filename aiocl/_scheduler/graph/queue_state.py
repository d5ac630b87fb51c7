"""The scheduler's side of a command queue: which earlier commands a new one comes after."""

from typing import Generic, Protocol, TypeVar

from aiocl._model import CommandType, next_serial
from aiocl._scheduler.graph.failure import Failure
from aiocl._scheduler.graph.scope_state import ScopeState

_BARRIER = CommandType.BARRIER


class _Typed(Protocol):
    @property
    def type(self) -> object: ...


# This is always `Command`, which cannot be named here because a command names its queue.
Member = TypeVar("Member", bound=_Typed)


class QueueState(Generic[Member]):
    """`out_of_order` is what the user asked for, and `reorders` is what the semantics allow."""

    def __init__(
        self,
        scope: ScopeState,
        label: str | None,
        out_of_order: bool,
        reorders: bool,
        handle: object,
        is_timed: bool,
    ) -> None:
        self.serial = next_serial()
        self.scope = scope
        self.label = label
        self.out_of_order = out_of_order
        self.reorders = out_of_order and reorders
        self.handle = handle
        """The backend's own queue."""
        self.is_timed = is_timed
        """Whether anything may ask for its commands' times."""
        self.pending: dict[Member, None] = {}
        """Its commands that are still in the graph, oldest first."""
        self.unflushed: list[Member] = []
        self.with_open_calls: dict[Member, None] = {}
        """Its commands whose callbacks are due or running."""
        self.failed: dict[Failure, Member] = {}
        """For each cause, the first of its commands that failed."""
        self._failed_barriers: dict[Failure, Member] = {}
        self._barriers: dict[Member, None] = {}
        # A marker need only follow the last marker and what came since, as that one follows all
        # the rest. But one that fails ends early, so after a failure the next follows them all.
        self._since_marker: dict[Member, None] = {}
        self._has_failed_since_marker = False

    def admit(self, command: Member, after_all: bool) -> list[Member] | None:
        """Add a command, and return the pending ones that it must follow."""
        pending = self.pending
        if not self.reorders:
            earlier = [next(reversed(pending))] if pending else None
        else:
            if after_all:
                earlier = list(pending if self._has_failed_since_marker else self._since_marker)
                self._since_marker, self._has_failed_since_marker = {}, False
            else:
                earlier = [next(reversed(self._barriers))] if self._barriers else None
            self._since_marker[command] = None
            if command.type is _BARRIER:
                self._barriers[command] = None
        pending[command] = None
        return earlier

    def release(self, command: Member) -> None:
        del self.pending[command]
        if self.reorders:
            self._since_marker.pop(command, None)
            self._barriers.pop(command, None)

    def note_failure(self, command: Member, failure: Failure) -> None:
        self.failed.setdefault(failure, command)
        if command.type is _BARRIER:
            self._failed_barriers.setdefault(failure, command)
        self._has_failed_since_marker = True

    def failed_before(self, after_all: bool, even_observed: bool = False) -> Member | None:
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

    def first_unobserved(self) -> Member | None:
        return next((c for failure, c in self.failed.copy().items() if not failure.observed), None)

    def forget_observed(self) -> None:
        """Without this, a queue that keeps failing and recovering would grow without end."""
        for among in (self.failed, self._failed_barriers):
            while among and (failure := next(iter(among))).observed:
                del among[failure]
