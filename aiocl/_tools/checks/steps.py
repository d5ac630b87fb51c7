"""The order as vector clocks, which tell at once whether one command comes before another.

This module has no rule of its own about what comes after what: a node's clock is simply the join
of the clocks of its edges' sources.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass

from aiocl._core.shadow import EMPTY, Clock, advanced, covers, join, position
from aiocl._model import Status, WeakTable
from aiocl._scheduler import Call, CallKind, Command, QueueState, Wait
from aiocl._tools.checks.learning import Ending, Learning
from aiocl._tools.order import Edges, Listener, Ordering, Strength, pairs
from aiocl._tools.view import ContextView

_FIRST_SWEEP = 1024


@dataclass(eq=False, slots=True)
class Point:
    """A node of the order, with a `clock` that has seen all that comes before it.

    Later commands only ever ask whether they follow a command that touched memory, so only such a
    command gets a `position` on a chain. Any other point has position 0, and its `chain` is just a
    hint of which chain a later command could extend.
    """

    clock: Clock
    chain: int
    position: int

    def precedes(self, clock: Clock) -> bool:
        """Whether `clock` has seen this point, which must have a position."""
        return position(clock, self.chain) >= self.position


@dataclass(eq=False, slots=True)
class Step(Point):
    """The point of a command that has ended."""

    command: Command
    ending: Ending


class Steps(Listener):
    """Gives each node a clock, and passes each command that ends to `on_step`.

    Only certain edges count as order if it is `strict`. Otherwise assumed ones do too, or a program
    that signals by its own means would get false alarms. `learning` is told of every node.
    """

    def __init__(
        self, view: ContextView, strict: bool, on_step: Callable[[Step], None], learning: Learning
    ) -> None:
        self._is_strict = strict
        self._strengths = (Strength.CERTAIN,) if strict else (Strength.CERTAIN, Strength.ASSUMED)
        self._learning = learning
        self._on_step = on_step
        self._points: dict[int, Point] = {}
        # A point is dropped once all future nodes are sure to follow it. This one point stands in
        # for all that have been dropped.
        self._dropped = Point(EMPTY, -1, 0)
        self._next_sweep = _FIRST_SWEEP
        self._shared_at_last_sweep = EMPTY
        self._chain_lengths: list[int] = []
        self._last_chains: WeakTable[QueueState[Command], int] = WeakTable()
        # For each unfinished command that uses memory, a clock that it is sure to come after.
        self._expected: OrderedDict[int, Clock] = OrderedDict()
        self._ordering = Ordering(self)
        self._ordering.attach(view)

    def now(self) -> Clock:
        """A clock that has seen all that comes before this thread's or task's next action."""
        return self._point_after(self._ordering.edges_now()).clock

    def edges_of(self, command: Command) -> Edges:
        """The edges into an unfinished command."""
        return self._ordering.edges_of(command.serial)

    def start_seen(self, command: Command) -> None:
        """A command starts only after those that it follows, so the host learns of their end."""
        if self._ordering.unfinished_command(command.serial):
            self._learning.host_follows(self.edges_of(command))
        else:
            self._learning.host_follows(self._learning.edges_of(command))

    def expect(self, command: Command) -> None:
        """Note that a new command will look for conflicts when it ends.

        Until then `horizon` does not advance, so that the steps that it may conflict with are kept.
        """
        self._expected[command.serial] = self._shared()

    def horizon(self) -> Clock:
        """Return a clock that has seen only what comes before every command that has yet to end."""
        return next(iter(self._expected.values())) if self._expected else self._shared()

    def give_position(self, step: Step) -> None:
        """Put a step on a chain, so that later clocks can tell if they follow it."""
        queue, lengths = step.command.queue, self._chain_lengths
        assert queue is not None
        for chain in (self._last_chains.get(queue, -1), step.chain):
            if chain >= 0 and position(step.clock, chain) == lengths[chain]:
                break
        else:
            chain = len(lengths)
            lengths.append(0)
        lengths[chain] += 1
        self._last_chains[queue] = step.chain = chain
        step.position = lengths[chain]
        step.clock = advanced(step.clock, chain, step.position)

    # The hooks of `Listener`, which the `Ordering` calls

    def command_done(self, command: Command, edges: Edges) -> None:
        point = self._point_after(edges)
        ending = self._learning.ended(command, edges)
        step = self._points[command.serial] = Step(point.clock, point.chain, 0, command, ending)
        self._on_step(step)
        self._expected.pop(command.serial, None)
        self._sweep_if_due()

    def call_began(self, call: Call, edges: Edges) -> None:
        # A destructor callback tells that the commands on some memory have ended.
        if call.kind is CallKind.DESTRUCTOR:
            self._learning.host_knows_all()
        elif call.trigger == Status.RUNNING and call.command and call.command.started_ns:
            self.start_seen(call.command)
        self._add(call.serial, edges)

    def wait_done(self, id: int, wait: Wait, edges: Edges) -> None:
        self._add(id, edges)

    def instant(self, id: int, name: str, edges: Edges) -> None:
        self._add(id, edges)

    def _add(self, id: int, edges: Edges) -> None:
        self._learning.host_follows(edges)
        self._points[id] = Point(self._point_after(edges).clock, -1, 0)
        self._sweep_if_due()

    def _point_after(self, edges: Edges) -> Point:
        clock, chain = EMPTY, -1
        # The newest sources have seen the most, which leaves the later joins little to do.
        for source, (_, strength) in reversed(list(pairs(edges))):
            if strength in self._strengths:
                earlier = self._points.get(source, self._dropped)
                clock, chain = join(clock, earlier.clock), max(chain, earlier.chain)
        return Point(clock, chain, 0)

    def _shared(self) -> Clock:
        """A clock that every node from now on is taken to follow.

        Strict checks must not assume that they follow the latest wait. But to forget nothing would
        take ever more memory, so they assume it of a wait that lies a whole sweep back.
        """
        return self._dropped.clock if self._is_strict else self._latest_shared()

    def _latest_shared(self) -> Clock:
        return self._points.get(self._ordering.shared_end(), self._dropped).clock

    def _sweep_if_due(self) -> None:
        if len(self._points) <= self._next_sweep:
            return
        # A node that is made from now on comes after `known`, so `known` can stand in for any point
        # that it has seen. An unfinished node may not come after it, and keeps its own sources.
        earlier, self._shared_at_last_sweep = self._shared_at_last_sweep, self._latest_shared()
        known, in_use = join(earlier, self._shared()), 0
        known = join(known, self._dropped.clock)
        kept = {id: point for id, point in self._points.items() if not _is_within(point, known)}
        for id in self._ordering.sources_in_use():
            kept[id] = self._points.get(id, self._dropped)
            in_use += 1
        self._points, self._dropped = kept, Point(known, -1, 0)
        self._next_sweep = 2 * len(kept) + in_use + _FIRST_SWEEP


def _is_within(point: Point, clock: Clock) -> bool:
    return point.precedes(clock) if point.position else covers(clock, point.clock)
