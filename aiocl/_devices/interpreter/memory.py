"""The interpreter's memory, which is the host's, and the pointers into it that kernels get."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from aiocl._core.blocks import Block
from aiocl._devices.host_memory import address_at
from aiocl._model import Allocation, Argument, MemFlags, Place, Storage

ALIGNMENT = 128  # This is what long16, the largest type, needs.


class Region(NamedTuple):
    """A range of memory that a kernel may use."""

    address: int
    size: int
    writable: bool
    shift: int = 0
    """How far from their addresses its bytes really are."""


class Pointer(NamedTuple):
    """An address, with the region that accesses through it are checked against."""

    address: int
    region: Region | None


class HostMemory:
    """A storage's handle. It keeps `block`, which holds the bytes, alive."""

    def __init__(self, block: object) -> None:
        self.block = block
        self.pointer: Pointer | None = None
        """The pointer to its first byte. The first launch that needs one makes it."""


def new_block(size: int, alignment: int = ALIGNMENT) -> tuple[object, int]:
    """Memory that holds zeros, and its address."""
    block = Block(size + alignment)
    return block, block.address + -block.address % alignment


def keep_with(storage: Storage, block: object) -> None:
    """Have more memory live as long as the storage does."""
    memory: HostMemory = storage.handle
    memory.block = memory.block, block


def pointer_to(place: Place) -> Pointer:
    storage = place.storage
    if storage is None or storage.allocation.freed_at is not None:
        return Pointer(address_at(place), None)
    memory: HostMemory = storage.handle
    pointer = memory.pointer
    if pointer is None:
        allocation = storage.allocation
        writable = not allocation.flags & MemFlags.READ_ONLY
        bounds = _bounds(storage)
        region = Region(bounds.address, bounds.size, writable, allocation.shift)
        pointer = memory.pointer = Pointer(allocation.address, region)
    return Pointer(pointer.address + place.offset, pointer.region) if place.offset else pointer


def values_of(arguments: Sequence[Argument]) -> list[Any]:
    """A launch's arguments, with a pointer in place of each place."""
    return [pointer_to(one) if type(one) is Place else one for one in arguments]


def regions_of(storages: Sequence[Storage]) -> list[Region]:
    regions = (pointer_to(Place(storage, 0)).region for storage in storages)
    return [region for region in regions if region is not None]


def _bounds(storage: Storage) -> Allocation:
    """Sub-buffers over SVM share one address space, so a pointer may cross from one to the next."""
    parent = storage.owner
    if isinstance(parent, Storage) and isinstance(parent.owner, Storage):
        return parent.allocation
    return storage.allocation
