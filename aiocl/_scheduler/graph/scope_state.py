"""The scheduler's side of a scope: whose work is whose, and who is to hear of its failures."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Protocol

from aiocl._core.pool import Share
from aiocl._model import UNKNOWN_SITE, Error, Site, format_site, printable
from aiocl._scheduler.graph.failure import Failure


class Sleeper(Protocol):
    """A task or thread that waits."""

    def wake(self) -> None: ...


class Awaited:
    """Something that tasks and threads can sleep on."""

    def __init__(self) -> None:
        self.sleepers: list[Sleeper] | None = None

    def wake_sleepers(self) -> None:
        sleepers, self.sleepers = self.sleepers, None
        for sleeper in sleepers or ():
            sleeper.wake()


class Work(Awaited):
    """A command or a call. Each belongs to one scope."""

    scope: ScopeState


class ScopeState:
    """Scopes form a tree, whose root is the context itself. Change one only under the lock."""

    def __init__(
        self, parent: ScopeState | None = None, label: str | None = None, site: Site = UNKNOWN_SITE
    ) -> None:
        self.parent = parent
        self.site = site
        self.name: str | None = None
        """Its label or number, after those of the scopes around it. The root has none."""
        self.numbers: Iterator[int] = parent.numbers if parent else itertools.count(1)
        self.children: dict[ScopeState, None] = {}
        """The open scopes that it made."""
        self.work: dict[Work, None] = {}
        """Its commands that are in the graph, and its calls that are due or running."""
        self.share = Share()

        self.unobserved: dict[Failure, None] = {}
        self.errors: list[BaseException] = []
        """What its callbacks have raised."""
        self.error_callbacks: list[tuple[Callable[[Error], object], Site, bool]] = []
        """Each has the place that added it, and whether a call of it observes the failure."""
        self.interrupt: Callable[[], object] = _nothing
        """Cancels its block, if there is one to cancel. Any thread may call it."""

        self.is_ending = False
        """Whether its block has come to its end, and now waits for its work."""
        self.stop_error: Error | None = parent.stop_error if parent else None
        """Once it is set, all the scope's work fails with it, and its calls are cancelled."""
        self.stopped_itself = False
        """Whether its own block stopped it. If an outer one did, its own has yet to be told."""
        self.is_closed = False
        if parent is not None:
            number = next(self.numbers)
            own = str(label) if label else f"scope {number}"
            self.name = f"{parent.name} / {own}" if parent.name else own
            parent.children[self] = None

    def __str__(self) -> str:
        if self.name is None:
            return "the context"
        return f"the scope `{printable(self.name)}` ({format_site(self.site)})"

    def locate(self, site: Site) -> str:
        """Where a piece of its work was made, for a message."""
        place = format_site(site)
        return place if self.name is None else f"{place}, in `{printable(self.name)}`"

    def outwards(self) -> Iterator[ScopeState]:
        """This scope, and then those around it."""
        scope: ScopeState | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def inwards(self) -> list[ScopeState]:
        """This scope, and then the open ones inside it."""
        scopes = [self]
        for scope in scopes:
            scopes += scope.children
        return scopes

    def all_work(self) -> list[Work]:
        return [work for scope in self.inwards() for work in scope.work]

    def heir(self) -> ScopeState:
        """The scope that answers for what this one made: itself or, once closed, an outer one."""
        scope = self
        while scope.is_closed and scope.parent is not None:
            scope = scope.parent
        return scope

    def close(self) -> None:
        for scope in self.inwards():
            scope.is_closed = True
            if scope.parent is not None:
                scope.parent.children.pop(scope, None)

    def forget(self) -> None:
        """Its block has ended. A program may outlive it, and must not keep all this alive."""
        self.interrupt = _nothing
        self.errors.clear()
        self.unobserved.clear()
        self.error_callbacks.clear()


def _nothing() -> None:
    pass
