from typing import Any, Generic, Protocol, TypeVar

from aiocl._core.order.clocks import Clock
from aiocl._core.order.timeline import Step, Timeline

class _HasHistory(Protocol):
    history: History

_Memory = TypeVar("_Memory", bound=_HasHistory)

FIRST_SWEEP: int
"""The `size` at which a new history first drops old steps."""

class Use(Generic[_Memory]):
    """Bytes that one command reads or writes."""

    memory: _Memory
    ranges: bytes
    writes: bool
    has_atomics: bool
    """Whether the command used an atomic on that memory."""

    def __init__(
        self, memory: _Memory, ranges: bytes, writes: bool, has_atomics: bool = False
    ) -> None: ...

class Conflict:
    @property
    def step(self) -> Step[Any]: ...
    @property
    def writes(self) -> bool: ...
    @property
    def shared(self) -> tuple[int, int, int]:
        """The start and end of the bytes that both touch, and how many of them there are."""

class History:
    """The steps that touched one piece of memory."""

    @property
    def size(self) -> int:
        """Roughly how many it holds."""

    def conflicts(self, ranges: bytes, writes: bool, clock: Clock) -> list[Conflict]:
        """Steps that `clock` has not seen and that touched these bytes, where one side writes."""

    def add(self, ranges: bytes, writes: bool, step: Step[Any], timeline: Timeline) -> None:
        """The step must have a position. Those that all later ones follow are dropped in time."""

def record_uses(
    timeline: Timeline, step: Step[Any], queue: int, uses: list[Use[_Memory]]
) -> dict[tuple[Step[Any], _Memory], tuple[Use[_Memory], Conflict]]:
    """Give a new step a position if it has touched any bytes, and add it to those histories.

    Returns one conflict for each earlier step and memory: that of a write, if there is a choice.
    """
