"""Tells at once whether one command comes before another, and which earlier ones it conflicts with.

Nothing here has a rule about what comes after what. It is given each node of that graph with its
*edges*, laid out flat: a source's id, a (reason, strength) pair, a source's id, and so on.

A `Timeline` gives each node a vector `Clock`, and makes a `Step` of each command that ends. A
memory's `History` finds the steps that touched the same bytes, and that a clock has not seen.
`Learning` follows the edges back from a wait, to the commands whose end the host learns of there.

All of that happens for every checked command, which is why it is native.
"""

from aiocl._core.order.clocks import EMPTY, JOINS, Clock, advanced, covers, join, position, unseen
from aiocl._core.order.history import Conflict, History, Use, record_uses
from aiocl._core.order.timeline import Learning, Step, Timeline

__all__ = [
    "EMPTY",
    "JOINS",
    "Clock",
    "Conflict",
    "History",
    "Learning",
    "Step",
    "Timeline",
    "Use",
    "advanced",
    "covers",
    "join",
    "position",
    "record_uses",
    "unseen",
]
