"""The one relation that says what comes after what. The trace and the checks both use it.

The relation is a graph. Its *nodes* are commands, user events, builds, the program's waits and
status queries, and its callbacks and host functions. Each has a serial number as its id. An *edge*
into a node names an earlier node, with a `Reason` and a `Strength`. One node happens before another
if a path of edges leads from it to the other, so those who use the graph need no rules of their
own. docs/order.md gives the rules as users see them.

`Ordering` observes contexts and decides every edge. It keeps only what is unfinished, and hands
each node's edges to a `Listener`: the trace writes them down, and the checks turn them into vector
clocks. By the time that a node ends, the source of each edge that orders it has ended too or, if
it is a callback, begun. So the graph has no circle, and a listener can work in a single pass.

Edges have two origins. `queues` has those that follow from a command's place in its queue.
`knowledge` has those that follow from what the program had waited for when it acted.
"""

from aiocl._tools.order.edges import QUEUE_ORDER, Edges, Link, Reason, Strength, pairs
from aiocl._tools.order.listener import Listener
from aiocl._tools.order.ordering import Ordering
from aiocl._tools.order.queues import Predecessors

__all__ = [
    "QUEUE_ORDER",
    "Edges",
    "Link",
    "Listener",
    "Ordering",
    "Predecessors",
    "Reason",
    "Strength",
    "pairs",
]
