"""Memory as the scheduler, the backends and the observers see it.

A buffer or an SVM allocation is two objects. Its `Storage` keeps the memory alive, and its
`Allocation` only describes it, so that a tool can remember memory without delaying its release.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from aiocl._model.enums import MapFlags, MemFlags
from aiocl._model.serials import next_serial
from aiocl._model.site import Site, format_site
from aiocl._model.text import printable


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
    offset: int = 0
    """Where a sub-buffer starts in its parent."""
    address: int = 0
    """Where the host can reach it, or 0 if only a map can tell."""
    lent_at: int = 0
    """The address of the host's memory that a buffer uses in place, or 0."""
    freed_at: Site | None = None
    """Where in the program an SVM allocation was freed."""
    serial: int = field(default_factory=next_serial)

    def __str__(self) -> str:
        named = f" `{printable(self.label)}`" if self.label else ""
        return f"the {self.kind}{named} made at {format_site(self.site)} ({self.size} bytes)"


@dataclass(eq=False, slots=True, weakref_slot=True)
class Loan:
    """The use of a host array as a buffer's memory.

    A driver may go on using the array after the buffer's `Storage` is gone, so it holds this too.
    The buffer's destructor callbacks wait until both have let go.
    """

    owner: object


@dataclass(eq=False, slots=True, weakref_slot=True)
class Storage:
    """The memory itself. It lives as long as the user's object, a command or a view holds this.

    `handle` is the backend's, and frees what it stands for when it is dropped.
    """

    allocation: Allocation
    handle: Any
    owner: object = None
    """What else must stay alive: the parent's storage, or host memory that is used in place."""
    loan: Loan | None = None


class Staging(NamedTuple):
    """A host array that is strided or in another byte order, and room for a plain copy of it.

    A transfer reads `packed`, which the backend fills when the command runs.
    """

    array: Any
    packed: Any


class Place(NamedTuple):
    """A position in a storage or, with no storage, at the host address `offset`."""

    storage: Storage | None
    offset: int
    pitches: tuple[int, int] = (0, 0)
    """The bytes from one row to the next, and from one slice to the next."""
    owner: object = None
    """The array or `Staging` that host memory belongs to, which is kept alive."""


@dataclass(eq=False, slots=True)
class MappedRange:
    """One mapped range. A backend whose memory has no address sets `address` when it maps."""

    storage: Storage
    offset: int
    size: int
    flags: MapFlags
    address: int
