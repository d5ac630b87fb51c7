from collections.abc import Callable
from typing import Any

from aiocl._core.order.clocks import Clock
from aiocl._core.order.timeline import Step

FIRST_SWEEP: int
"""The `size` at which a new history first drops old steps."""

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

    def add(
        self, ranges: bytes, writes: bool, step: Step[Any], horizon: Callable[[], Clock]
    ) -> None:
        """The step must have a position. Those that `horizon` has seen are dropped in time."""
