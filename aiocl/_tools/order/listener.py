"""How a tool is told of the graph."""

from aiocl._scheduler import Call, Command, QueueState, Wait
from aiocl._tools.order.edges import QUEUE_ORDER, Edges


class Listener:
    """Gets each node of an `Ordering` with its final edges. It is called under the lock.

    The id of a command or a call is its serial. For the edges that an unfinished command has so
    far, ask `Ordering.edges_of`.
    """

    needs_certainty = True
    """If this is False, what a thread or task does after its own wait may follow that only by an
    assumed edge. That is quicker."""

    needs_wait_sites = False
    """As for an `Observer`."""

    def queue_found(self, queue: QueueState[Command]) -> None:
        """A queue is being used for the first time."""

    def command_began(self, command: Command, edges: Edges) -> None:
        """It was made, with these edges so far. `Observer.ran_at_once` leaves this out."""

    def command_done(self, command: Command, edges: Edges) -> None:
        """A command, user event or build has ended."""

    def next_command_done(self, command: Command, previous: int) -> None:
        """The commonest case, apart so that it can be made quick.

        A command completed inside the call that enqueued it, and its only edge is from the
        `previous` command of its in-order queue.
        """
        self.command_done(command, (previous, QUEUE_ORDER))

    def call_began(self, call: Call, edges: Edges) -> None:
        """A callback or host function is about to run. An edge from it means "after its start"."""

    def call_done(self, call: Call, error: BaseException | None) -> None:
        """It has returned, or raised `error`."""

    def wait_began(self, id: int, wait: Wait, edges: Edges) -> None:
        """The program has begun a wait, which is the node `id`. More may be added to `edges`."""

    def wait_done(self, id: int, wait: Wait, edges: Edges) -> None:
        """The wait is over, whether or not it was satisfied."""

    def instant(self, id: int, name: str, edges: Edges) -> None:
        """A wait that took no time, such as a status query."""
