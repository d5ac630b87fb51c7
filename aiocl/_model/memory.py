"""Memory as the scheduler, the backends and the observers see it."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiocl._model.enums import MapFlags, MemFlags
from aiocl._model.serials import next_serial
from aiocl._model.site import Site, format_site


class AllocationKind(enum.StrEnum):
    BUFFER = "buffer"
    SUB_BUFFER = "sub-buffer"
    SVM = "SVM allocation"


@dataclass(eq=False, slots=True)
class Allocation:
    """A description of some memory. Holding one does not keep the memory alive."""

    kind: AllocationKind
    size: int
    flags: MemFlags
    label: str | None
    site: Site
    parent: Allocation | None = None
    offset: int = 0  # within the parent
    address: int = 0  # where the host can reach it; 0 if only a map can tell
    freed_at: Site | None = None  # SVM only
    serial: int = field(default_factory=next_serial)

    def __str__(self) -> str:
        named = f" `{self.label}`" if self.label else ""
        return f"the {self.kind}{named} made at {format_site(self.site)} ({self.size} bytes)"


@dataclass(eq=False, slots=True, weakref_slot=True)
class Loan:
    """Keeps memory that a buffer uses in place. A driver holds it until it has let go itself."""

    owner: object


@dataclass(eq=False, slots=True, weakref_slot=True)
class Storage:
    """The memory itself. It lives as long as the user's object, a command or a view holds this.

    `handle` is the backend's, and frees what it stands for when it is dropped.
    """

    allocation: Allocation
    handle: Any
    owner: object = None  # the parent's storage, or the host memory that is used in place
    loan: Loan | None = None


class Place(NamedTuple):
    """A position in a storage or, with no storage, at the host address `offset`."""

    storage: Storage | None
    offset: int
    pitches: tuple[int, int] = (0, 0)  # row and slice
    owner: object = None  # of host memory


@dataclass(eq=False, slots=True)
class MappedRange:
    """One mapped range. A backend whose memory has no address sets `address` when it maps."""

    storage: Storage
    offset: int
    size: int
    flags: MapFlags
    address: int
