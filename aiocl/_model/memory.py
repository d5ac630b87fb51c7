"""Memory as the scheduler, the backends and the observers see it.

A buffer, an image or an SVM allocation is two objects. Its `Storage` keeps the memory alive, and
its `Allocation` only describes it, so that a tool can remember memory without delaying its release.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from aiocl._model.enums import MapFlags, MemFlags
from aiocl._model.serials import next_serial
from aiocl._model.site import Site, format_site
from aiocl._model.text import printable

if TYPE_CHECKING:
    from aiocl._model.images import ImageLayout


class AllocationKind(enum.StrEnum):
    BUFFER = "buffer"
    SUB_BUFFER = "sub-buffer"
    IMAGE = "image"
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
    """What a sub-buffer is a part of, or an image was made from."""
    offset: int = 0
    """Where a sub-buffer starts in its parent."""
    address: int = 0
    """Where it is, as a kernel's pointer has it; or 0 if only a driver knows."""
    shift: int = 0
    """If the checks keep the device's bytes of SVM apart, those are this far from `address`."""
    copied_from: int = 0
    """The address of the host's memory that a buffer began as a copy of, or 0."""
    lent_at: int = 0
    """The address of the host's memory that the program lent to a buffer, or 0."""
    freed_at: Site | None = None
    """Where in the program an SVM allocation was freed."""
    image: ImageLayout | None = None
    serial: int = field(default_factory=next_serial)

    def __str__(self) -> str:
        named = f" `{printable(self.label)}`" if self.label else ""
        size = self.image or f"{self.size} bytes"
        return f"the {self.kind}{named} made at {format_site(self.site)} ({size})"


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

    def home(self) -> tuple[Allocation, int]:
        """The allocation that holds these bytes, and where in it they start.

        That is another one for whatever has a parent, and for a buffer that uses SVM in place.
        """
        storage, start = self, 0
        while isinstance(owner := storage.owner, Storage):
            part = storage.allocation
            start += part.offset if part.parent else part.lent_at - owner.allocation.address
            storage = owner
        return storage.allocation, start


class Staging(NamedTuple):
    """A host array that is strided or in another byte order, and room for a plain copy of it.

    A transfer reads `packed`, which the backend fills when the command runs.
    """

    array: Any
    packed: Any


@dataclass(slots=True)
class Reference:
    """The program's hold on a buffer. A kernel's argument keeps the memory, but not this."""

    released_at: Site | None = None


class Place(NamedTuple):
    """A position in a storage or, with no storage, at the host address `offset`."""

    storage: Storage | None
    offset: int
    pitches: tuple[int, int] = (0, 0)
    """The bytes from one row to the next, and from one slice to the next."""
    owner: object = None
    """The array or `Staging` that host memory belongs to, or the `Reference` of an argument."""


@dataclass(eq=False, slots=True)
class MappedRange:
    """One mapped range. A driver sets `address` when it maps, and the checks may change it.

    The part of an image that is mapped has gaps between its rows, and `size` counts those too.
    """

    storage: Storage
    offset: int
    size: int
    flags: MapFlags
    address: int
    rows: tuple[int, int, int] | None = None
    """For an image: the bytes in a row, the rows, and the slices."""
    pitches: tuple[int, int] = (0, 0)
    """Those of the rows at `address`. A driver may choose others than the image has."""
    is_open_in_driver: bool = False
    """Whether a driver has been given its map, and not yet its unmap."""

    @property
    def place(self) -> Place:
        image = self.storage.allocation.image
        return Place(self.storage, self.offset, image.pitches if image else (0, 0))

    @property
    def region(self) -> tuple[int, int, int]:
        return self.rows or (self.size, 1, 1)
