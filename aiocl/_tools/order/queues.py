"""The order that a queue gives to its commands, whether or not the earlier ones have ended."""

from collections import deque
from collections.abc import Sequence

from aiocl._model import CommandType, WeakTable
from aiocl._scheduler import Command, QueueState

_BARRIER = CommandType.BARRIER


class QueueOrder:
    """Which earlier commands of one queue a new one directly follows, by their serials.

    A *gate* is a command that holds back all later ones: a barrier, or any command of an in-order
    queue. A marker or barrier that waits for everything reaches back `limit` commands at most.
    """

    def __init__(self, out_of_order: bool, limit: int | None = None) -> None:
        self.out_of_order = out_of_order
        self.last_gate = 0
        # The last command that waited for everything, and all that came since.
        self._since_marker: deque[int] = deque(maxlen=limit)

    def add(self, command: Command, after_all: bool) -> Sequence[int]:
        earlier: Sequence[int] = (self.last_gate,) if self.last_gate else ()
        if not self.out_of_order:
            self.last_gate = command.serial
            return earlier
        if after_all:
            earlier = tuple(self._since_marker)
            self._since_marker.clear()
        self._since_marker.append(command.serial)
        if command.type is _BARRIER:
            self.last_gate = command.serial
        return earlier

    def wait_again_for(self, serials: Sequence[int]) -> None:
        """Have the next marker wait for these, as the one that stood for them has failed."""
        self._since_marker.extend(serials)


class Predecessors:
    """The commands that each new one directly follows, by its wait list and then by its queue.

    This is for a tool that needs only the graph that the program asked for.
    """

    def __init__(self) -> None:
        self._queues: WeakTable[QueueState[Command], QueueOrder] = WeakTable()

    def add(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> list[int]:
        listed, queue = [earlier.serial for earlier in wait_for], command.queue
        if queue is None:
            return listed
        if queue not in self._queues:
            self._queues[queue] = QueueOrder(queue.out_of_order)
        return [*listed, *self._queues[queue].add(command, after_all)]
