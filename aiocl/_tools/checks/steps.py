"""Turns the order into vector clocks, and tells when the host learns that a command has ended.

This module has no rule of its own about what comes after what. A node's clock is the join of the
clocks of its edges' sources. The host learns of all that comes before a wait, a status query or the
start of a callback.
"""

from collections.abc import Callable
from typing import TypeAlias

from aiocl import _scheduler as scheduling
from aiocl._core import order
from aiocl._model import Status, drop_with, next_serial
from aiocl._scheduler import Call, CallKind, Command, QueueState, Wait
from aiocl._tools import order as orders
from aiocl._tools.order import Edges, Ordering, Strength
from aiocl._tools.view import ContextView

Step: TypeAlias = "order.Step[Command]"

_CERTAIN = (Strength.CERTAIN.value,)
_CERTAIN_OR_ASSUMED = (*_CERTAIN, Strength.ASSUMED.value)


class Follower(scheduling.Observer):
    """An observer that `Steps` tells more of the program."""

    def added(self, command: Command, edges: Edges) -> None:
        """The command has not started."""

    def ended(self, step: Step) -> None:
        """The host has not learnt of that yet."""

    def waits_in(self, call: Call, wait: Wait) -> None:
        """A callback or host function has begun a wait."""


class Steps(orders.Listener):
    """Tells `follower` of each command, and calls `on_learnt` when the host knows of its end.

    Only certain edges count as order if it is `strict`. Otherwise assumed ones do too, or a program
    that signals by its own means would get false alarms. The host always learns by both kinds,
    since a program that polls must still get its data.
    """

    def __init__(
        self,
        view: ContextView,
        strict: bool,
        follower: Follower,
        on_learnt: Callable[[Command], None],
    ) -> None:
        self.needs_certainty = strict
        self._follower = follower
        self._ordering = ordering = Ordering(self)
        self._learning = order.Learning(_CERTAIN_OR_ASSUMED, on_learnt, next_serial)
        strengths = _CERTAIN if strict else _CERTAIN_OR_ASSUMED
        self.timeline = order.Timeline(
            strengths, not strict, ordering.shared_end, ordering.sources_in_use
        )
        ordering.attach(view)

    def now(self) -> order.Clock:
        """A clock that has seen all that comes before this thread's or task's next action."""
        return self.timeline.clock_after(self._ordering.edges_now())

    def start_seen(self, command: Command) -> None:
        """A command starts only after those that it follows, so the host learns of their end."""
        if self._ordering.unfinished_command(command.serial):
            self._learning.host_follows(self._ordering.edges_of(command.serial))
        else:
            self._learning.host_follows(self._learning.edges_of(command.serial))

    # The hooks of `Listener`, which the `Ordering` calls

    def queue_found(self, queue: QueueState[Command]) -> None:
        drop_with(queue, self.timeline.last_chains, queue.serial)

    def command_began(self, command: Command, edges: Edges) -> None:
        self._follower.added(command, edges)

    def command_done(self, command: Command, edges: Edges) -> None:
        step = self.timeline.add_step(command.serial, edges, command)
        self._learning.ended(step)
        self._follower.ended(step)
        self.timeline.finish_step(step)

    def call_began(self, call: Call, edges: Edges) -> None:
        # A destructor callback tells that the commands on some memory have ended.
        if call.kind is CallKind.DESTRUCTOR:
            self._learning.host_knows_all()
        elif call.trigger == Status.RUNNING and call.command and call.command.started_ns:
            self.start_seen(call.command)
        self._add(call.serial, edges)

    def wait_began(self, id: int, wait: Wait, edges: Edges) -> None:
        if wait.call is not None:
            self._follower.waits_in(wait.call, wait)

    def wait_done(self, id: int, wait: Wait, edges: Edges) -> None:
        self._add(id, edges)

    def instant(self, id: int, name: str, edges: Edges) -> None:
        self._add(id, edges)

    def _add(self, id: int, edges: Edges) -> None:
        self._learning.host_follows(edges)
        self.timeline.add_point(id, edges)
