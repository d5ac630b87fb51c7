"""What the program knows to have ended, at the moment that it acts.

A thread or task learns that a command has ended by waiting for it. Each wait has an edge from the
one before, so the latest wait stands for all that has been learnt. There are two such chains:

- Each thread or task has its *own*. Whatever it does is certain to come after that.
- One *shared* chain runs through every wait and the start of every completion callback, whoever
  they belong to. Threads and tasks can signal each other in ways that aiocl cannot see, so whatever
  the program does is assumed to come after that.

The end of the own chain is kept in a context variable, as those go just where certainty goes. A new
task, a function given to `to_thread` and a callback each get a copy of their creator's variables,
whichever thread then runs them, and what they set later does not flow back.
"""

from __future__ import annotations

import contextvars

from aiocl._tools.order.edges import Link

Edge = tuple[int, Link] | tuple[()]
"""One edge, or none."""

# One variable serves every `Knowledge`, because a thread never forgets a variable that it has set.
# Its value is replaced and never changed, since copies of a context share it.
_own: contextvars.ContextVar[dict[Knowledge, Edge]]
_own = contextvars.ContextVar("aiocl.knowledge", default={})  # noqa: B039
_set_own_ends = _own.set

own_ends = _own.get
"""The current thread's or task's `own` for each `Knowledge`. Any change makes a new mapping."""


class Knowledge:
    """The ends of both chains, each as the edge that a new node would get from it."""

    def __init__(self) -> None:
        self.shared: Edge = ()
        self.open_contexts = 0
        """Once this is 0, threads and tasks drop what they hold for this object."""

    def own(self) -> Edge:
        """The end of the current thread's or task's chain."""
        ends = own_ends()
        return ends.get(self, ())

    def set_own(self, edge: Edge) -> None:
        ends, before = {self: edge}, own_ends()
        for other, end in before.items():
            if other is not self and other.open_contexts:
                ends[other] = end
        _set_own_ends(ends)

    def shared_beyond(self, own: Edge) -> Edge:
        """The edge from the shared chain, unless `own` comes from the same node."""
        return () if own[:1] == self.shared[:1] else self.shared
