"""The order that OpenCL guarantees between commands, whatever has already finished."""

import weakref
from collections import deque
from collections.abc import Sequence
from typing import Generic, TypeVar

from aiocl._model import CommandType
from aiocl._scheduler import Command, QueueState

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
        if command.type is _BARRIER:
            self._last_barrier = (name,)
        return earlier


class Predecessors:
    """The same for all the queues of a context, by serial and with wait lists."""

    def __init__(self) -> None:
        self._queues: weakref.WeakKeyDictionary[QueueState[Command], GuaranteedOrder[int]]
        self._queues = weakref.WeakKeyDictionary()

    def add(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> list[int]:
        listed, queue = [earlier.serial for earlier in wait_for], command.queue
        if queue is None:
            return listed
        if queue not in self._queues:
            self._queues[queue] = GuaranteedOrder(queue.out_of_order)
        return [*listed, *self._queues[queue].add(command, command.serial, after_all)]
