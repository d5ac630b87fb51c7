"""Which commands are sure to have ended before another begins, whatever the timing.

The host counts as one actor: what any of its threads or tasks has waited for comes before all that
it enqueues afterwards, since aiocl cannot see how they signal each other.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from aiocl._model import CommandType
from aiocl._scheduler import Command, QueueState
from aiocl._tools.checks.clocks import EMPTY, Clock, advanced, covers, join, position

_FIRST_SWEEP = 1024


@dataclass(eq=False, slots=True)
class Step:
    """A command's place in the order. It *settles* once it and all before it have ended."""

    command: Command
    clock: Clock
    host_then: Clock
    unsettled: int = 1  # its own end, and the steps before it
    followers: list[Step] = field(default_factory=list)
    chain: int = -1
    position: int = 0

    def precedes(self, clock: Clock) -> bool:
        """Whether `clock` has seen this step, which `Order.number` must have numbered."""
        return position(clock, self.chain) >= self.position


@dataclass(slots=True)
class _Queue:
    settled: Clock = EMPTY
    follows: Clock = EMPTY  # the last clock that was joined into `settled`
    chain: int = -1


class Order:
    def __init__(self) -> None:
        self.host = EMPTY
        self._steps: dict[int, Step] = {}  # all but those that the host is known to follow
        self._unsettled: dict[Step, None] = {}
        self._lengths: list[int] = []  # of the chains
        self._queues: weakref.WeakKeyDictionary[QueueState[Command], _Queue] = (
            weakref.WeakKeyDictionary()
        )
        self._next_sweep = _FIRST_SWEEP
        self._oldest: Step | None = None

    def add(self, command: Command, follows: Sequence[int]) -> None:
        if len(self._steps) > self._next_sweep:
            self._forget_known()
        step = self._steps[command.serial] = Step(command, self.host, self.host)
        if command.queue is not None:
            self._unsettled[step] = None
        for serial in follows:
            earlier = self._steps.get(serial)
            if earlier is not None and earlier.unsettled:
                earlier.followers.append(step)
                step.unsettled += 1
            elif earlier is not None:
                _follow(earlier, step)

    def end(self, command: Command) -> Iterator[Step]:
        """The steps that settle now. Number each, if at all, before taking the next."""
        step = self._steps[command.serial]
        if command.type is CommandType.USER:
            step.clock = self.host
        due = [step]
        while due:
            step = due.pop()
            step.unsettled -= 1
            if step.unsettled:
                continue
            before = step.clock
            yield step
            if step.command.queue is not None:
                del self._unsettled[step]
                queue = self._queue(step.command.queue)
                if step.position and queue.follows is before:  # the same as a join, for less
                    queue.settled = advanced(queue.settled, step.chain, step.position)
                else:
                    queue.settled, queue.follows = join(step.clock, queue.settled), before
            for later in step.followers:
                _follow(step, later)
            due += step.followers
            step.followers = []

    def number(self, step: Step) -> None:
        """Put a settling step on a chain, so that later clocks can tell if they follow it."""
        assert step.command.queue is not None
        queue, lengths = self._queue(step.command.queue), self._lengths
        for chain in (queue.chain, step.chain):
            if chain >= 0 and position(step.clock, chain) == lengths[chain]:
                break
        else:
            chain = len(lengths)
            lengths.append(0)
        lengths[chain] += 1
        queue.chain = step.chain = chain
        step.position = lengths[chain]
        step.clock = advanced(step.clock, chain, step.position)

    def learn(self, command: Command) -> None:
        """The host has seen that `command` has ended or, for a host function, begun."""
        if (step := self._steps.get(command.serial)) is not None:
            self.host = join(self.host, step.clock)

    def learn_clock(self, clock: Clock) -> None:
        self.host = join(self.host, clock)

    def settled_in(self, lane: QueueState[Command]) -> Clock:
        return self._queue(lane).settled

    def horizon(self) -> Clock:
        """What every command that is yet to settle comes after."""
        if self._oldest is None or not self._oldest.unsettled:
            self._oldest = next(iter(self._unsettled), None)
        return self.host if self._oldest is None else self._oldest.host_then

    def _queue(self, lane: QueueState[Command]) -> _Queue:
        return self._queues.get(lane) or self._queues.setdefault(lane, _Queue())

    def _forget_known(self) -> None:
        self._steps = {
            serial: step
            for serial, step in self._steps.items()
            if step.unsettled or not self._known(step)
        }
        self._next_sweep = 2 * len(self._steps) + _FIRST_SWEEP

    def _known(self, step: Step) -> bool:
        return step.precedes(self.host) if step.position else covers(self.host, step.clock)


def _follow(earlier: Step, later: Step) -> None:
    later.clock = join(earlier.clock, later.clock)
    later.chain = max(later.chain, earlier.chain)  # the one to try to continue
