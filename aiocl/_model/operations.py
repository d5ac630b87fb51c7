"""Operations: what a command asks of a backend, as plain data that has been checked already.

The operation of a marker or a barrier is None.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aiocl._model.artifact import Artifact
from aiocl._model.enums import MemFlags, MigrationFlags
from aiocl._model.images import ImageLayout, Sampler
from aiocl._model.memory import MappedRange, Place, Storage
from aiocl._model.signature import DeclaredParameter, KernelSignature

Argument = bytes | Place | int | Sampler
"""A value's bytes, an image or a pointer (NULL is `Place(None, 0)`), a size of local memory, or a
sampler."""


@dataclass(eq=False, slots=True)
class PrintCapture:
    """Where the backend leaves a launch's printf output, instead of writing it out."""

    chunks: Callable[[], Iterable[bytes]] | None = None
    """Formats the output, a short piece at a time. It stays None if nothing was printed."""


class Launch(NamedTuple):
    artifact: Artifact
    signature: KernelSignature
    offset: tuple[int, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: Sequence[Argument]
    reachable: tuple[Storage, ...]
    """The SVM allocations that the kernel may reach besides its arguments."""
    capture: PrintCapture | None = None


class Transfer(NamedTuple):
    """A read, write or copy of `region`: bytes in a row, rows, slices."""

    target: Place
    source: Place
    region: tuple[int, int, int]
    is_awaited: bool = False
    """The call that enqueues it also waits for it, so the host cannot touch its memory early."""


class Fill(NamedTuple):
    target: Place
    pattern: bytes
    size: int


class FillImage(NamedTuple):
    target: Place
    region: tuple[int, int, int]
    colour: bytes
    """Four floats or integers, as `clEnqueueFillImage` takes them."""
    pixel: bytes
    """That colour in the image's format."""


class Map(NamedTuple):
    mapping: MappedRange


class Unmap(NamedTuple):
    mapping: MappedRange


class Migrate(NamedTuple):
    ranges: tuple[tuple[Place, int], ...]
    flags: MigrationFlags


class Free(NamedTuple):
    """The point at which SVM is freed. A backend treats it as a marker."""

    storages: tuple[Storage, ...]


class Access(NamedTuple):
    """Bytes that an operation may touch: `region` from `place`, by its pitches."""

    place: Place
    region: tuple[int, int, int]
    writes: bool


def image_in(argument: Argument) -> ImageLayout | None:
    """The image that an argument is, or that a place is in."""
    storage = argument.storage if isinstance(argument, Place) else None
    return storage.allocation.image if storage else None


def accesses(operation: object) -> list[Access]:
    """The memory that an operation may touch.

    A kernel counts for the whole of each argument, and as writing those that are not `const`,
    `read_only` or READ_ONLY. A map of fine-grained SVM touches nothing, since the host may use it
    without one.
    """
    match operation:
        case Transfer(target, source, region):
            return [Access(source, region, False), Access(target, region, True)]
        case Fill(target, _, size):
            return [Access(target, (size, 1, 1), True)]
        case FillImage(target, region):
            return [Access(target, region, True)]
        case Map(mapping) | Unmap(mapping):
            if mapping.storage.allocation.flags & MemFlags.SVM_FINE_GRAIN_BUFFER:
                return []
            return [Access(mapping.place, mapping.region, mapping.flags != mapping.flags.READ)]
        case Free(storages):
            return [_whole(storage, True) for storage in storages]
        case Launch():
            pairs = zip(operation.signature.parameters, operation.arguments, strict=True)
            return [
                _whole(argument.storage, _may_write(parameter, argument.storage))
                for parameter, argument in pairs
                if isinstance(argument, Place) and argument.storage is not None
            ] + [_whole(storage, True) for storage in operation.reachable]
    return []


def _may_write(parameter: DeclaredParameter, storage: Storage) -> bool:
    is_const = "const" in parameter.qualifiers or parameter.address_space.name == "CONSTANT"
    is_read_only = parameter.access == "read_only" or storage.allocation.flags & MemFlags.READ_ONLY
    return not (is_const or is_read_only)


def _whole(storage: Storage, writes: bool) -> Access:
    return Access(Place(storage, 0), (storage.allocation.size, 1, 1), writes)
