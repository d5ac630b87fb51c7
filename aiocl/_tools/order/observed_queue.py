"""What an `Ordering` remembers about each queue."""

from collections import deque
from collections.abc import Container

from aiocl._tools.order.edges import BARRIER, QUEUE_ORDER
from aiocl._tools.order.knowledge import Edge
from aiocl._tools.order.queues import QueueOrder


class ObservedQueue(QueueOrder):
    def __init__(self, out_of_order: bool, limit: int | None) -> None:
        super().__init__(out_of_order, limit)
        self.link = BARRIER if out_of_order else QUEUE_ORDER
        # If `last_gate` failed before its turn, these earlier gates had yet to end.
        self.gates_behind: dict[int, None] = {}

        # What the program knew when it enqueued the last command. `own_ends` is the mapping that
        # `own` came from, and is set only while a command enqueued with that same knowledge would
        # need no edge but the one from `last_gate`.
        self.own: Edge = ()
        self.shared: Edge = ()
        self.own_ends: object = None

        # For an out-of-order queue. A finish follows the last finish and the commands since.
        self.last_added = self.last_finish = 0
        self.since_finish: deque[int] = deque(maxlen=limit)

        self._known_through = self._shuffled_through = 0

    def is_known(self, serial: int) -> bool:
        """True only if the shared chain already comes after that command of this queue."""
        return self._shuffled_through < serial <= self._known_through

    def note_known_through(self, serial: int) -> None:
        """The shared chain now comes after that command, and all that were added before it."""
        if serial > self._known_through:
            self._known_through = serial

    def note_shuffle(self, serial: int) -> None:
        """Another thread has added a command with a lower serial after this one.

        So up to here, serials say nothing about which command was added first.
        """
        self._shuffled_through = max(self._shuffled_through, serial)

    def note_finish(self, id: int, awaited: Container[int]) -> None:
        """The finish `id` is satisfied. Commands may have been added while it waited."""
        if self.last_gate in awaited and not self.out_of_order:
            self.note_known_through(self.last_gate)
        while self.since_finish and self.since_finish[0] in awaited:
            self.note_known_through(self.since_finish.popleft())
            self.last_finish = id
