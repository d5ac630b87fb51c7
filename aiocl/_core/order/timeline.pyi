from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from aiocl._core.order.clocks import Clock

_Command = TypeVar("_Command")
_Edges = Sequence[Any]

FIRST_SWEEP: int
"""How many points a new timeline holds before it first drops old ones."""

class Step(Generic[_Command]):
    """A command that has ended. Its `clock` has seen all that comes before it."""

    @property
    def command(self) -> _Command: ...
    @property
    def clock(self) -> Clock: ...
    @property
    def learnt_at(self) -> int:
        """The moment when the host learnt of its end, or 0."""

    def precedes(self, clock: Clock) -> bool:
        """Whether `clock` has seen this step, which must have a position."""

class Timeline:
    """Gives each node the join of its sources' clocks, and forgets the nodes that all will follow.

    Only the edges of these `strengths` count. `shared_end` gives the program's latest wait, and
    `sources_in_use` every node that an unfinished one may still name.
    """

    def __init__(
        self,
        strengths: tuple[str, ...],
        trusts_latest_wait: bool,
        shared_end: Callable[[], int],
        sources_in_use: Callable[[], Iterable[int]],
    ) -> None: ...
    @property
    def points(self) -> dict[int, object]: ...
    @property
    def last_chains(self) -> dict[int, int]:
        """The chain that each queue last extended. Remove a queue that is gone."""

    def clock_after(self, edges: _Edges) -> Clock: ...
    def add_point(self, id: int, edges: _Edges) -> None:
        """Add a node that is no command."""

    def expect(self, id: int) -> None:
        """Note that a new command will look for conflicts when it ends.

        Until its `finish_step`, the histories keep the steps that it may meet.
        """

    def add_step(self, id: int, edges: _Edges, command: _Command) -> Step[_Command]: ...
    def give_position(self, step: Step[Any], queue: int) -> None:
        """Put a new step on a chain, so that later clocks can tell if they follow it."""

    def finish_step(self, step: Step[Any]) -> None:
        """It has looked for its conflicts."""

class Learning:
    """Tells when the host learns that a command has ended, along the edges of these `strengths`.

    `on_learnt` gets each command once. Those learnt together come in order of ending.
    """

    def __init__(
        self, strengths: tuple[str, ...], on_learnt: Callable[[Any], None], now: Callable[[], int]
    ) -> None: ...
    def ended(self, step: Step[Any]) -> None: ...
    def edges_of(self, id: int) -> _Edges:
        """Those of a command that has ended, or none if the host has learnt of that."""

    def host_follows(self, edges: _Edges) -> None:
        """The host learns of all that comes before these edges."""

    def host_knows_all(self) -> None: ...
