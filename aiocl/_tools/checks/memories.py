"""Memory as the checks see it: through sub-buffers, down to the allocation that holds the bytes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from aiocl._core.order import History
from aiocl._devices import address_of, whole_array
from aiocl._model import (
    Access,
    Allocation,
    AllocationKind,
    MemFlags,
    Place,
    Staging,
    WeakTable,
)
from aiocl._scheduler import Command
from aiocl._tools.checks.contents import Contents
from aiocl._tools.checks.ranges import Ranges, of_array, of_region

_FROM_HOST = MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR


@dataclass(eq=False, slots=True)
class Memory:
    """A buffer, an SVM allocation, a program-scope variable, or memory of the host's."""

    name: object
    allocation: Allocation | None = None
    contents: Contents = field(default_factory=lambda: Contents(0, is_specified=True))
    history: History = field(default_factory=History)
    writes: int = 0  # how many commands have written to it
    # These are the unfinished commands that use this SVM, each with whether it names it directly.
    needed_by: dict[Command, bool] = field(default_factory=dict)

    def mark_written(self, ranges: Ranges) -> None:
        self.writes += 1
        self.contents.mark_specified(ranges)

    def describe(self, start: int, end: int, count: int) -> str:
        """Name `count` bytes, of which the first is at `start` and the last before `end`."""
        image = self.allocation.image if self.allocation else None
        if image is None and count == 1:
            part = f"byte {start}"
        elif image is None:
            part = f"{'' if count == end - start else f'{count} of '}bytes {start} to {end - 1}"
        elif (first := image.pixel_at(start)) == (last := image.pixel_at(end - 1)):
            part = f"pixel {first}"
        else:
            part = f"{-(-count // image.format.pixel_bytes)} of the pixels {first} to {last}"
        return f"{part} of {self.name}"

    @property
    def is_svm(self) -> bool:
        return self.allocation is not None and self.allocation.kind is AllocationKind.SVM

    @property
    def is_fine_grained(self) -> bool:
        flags = self.allocation.flags if self.allocation else 0
        return bool(flags & MemFlags.SVM_FINE_GRAIN_BUFFER)

    @property
    def is_freed(self) -> bool:
        return self.allocation is not None and self.allocation.freed_at is not None


class Use(NamedTuple):
    """Bytes that one command reads or writes."""

    memory: Memory
    ranges: Ranges
    writes: bool
    has_atomics: bool = False
    """Whether the command used an atomic on that memory."""


class Memories:
    def __init__(self, keeps_arrays: bool) -> None:
        """`keeps_arrays` says that a transfer's array lives until the host learns of its end."""
        self._keeps_arrays = keeps_arrays
        self._allocations: dict[Allocation, Memory] = {}
        self.raw = Memory("the host's memory")
        self._arrays: WeakTable[object, Memory] = WeakTable()

    def use(self, access: Access) -> Use:
        if isinstance(staging := access.place.owner, Staging):
            return self._use_of_staged(staging, math.prod(access.region))
        memory, start = self.find(access.place)
        return Use(memory, of_region(start, access.region, access.place.pitches), access.writes)

    def find(self, place: Place) -> tuple[Memory, int]:
        if place.storage is None:
            return self._of_host(place.owner, place.offset)
        allocation, start = place.storage.home()
        return self._allocations.get(allocation) or self._add(allocation), start + place.offset

    def add_new_svm(self, allocation: Allocation) -> None:
        memory = self._allocations.get(allocation) or self._add(allocation)
        memory.contents = Contents.of_new_svm(allocation)

    def forget(self, allocation: Allocation) -> Memory | None:
        return self._allocations.pop(allocation, None)

    def _use_of_staged(self, staging: Staging, size: int) -> Use:
        """A read of the array itself. If only part of it is sent, the read is left unchecked."""
        array = staging.array
        memory, start = self._of_host(array, address_of(array))
        return Use(memory, of_array(start, array) if 0 < size == array.nbytes else b"", False)

    def _add(self, allocation: Allocation) -> Memory:
        # aiocl cannot see the host's stores to SVM, so without poison it counts as written.
        is_specified = allocation.kind is AllocationKind.SVM or bool(allocation.flags & _FROM_HOST)
        memory = Memory(allocation, allocation, Contents(allocation.size, is_specified))
        if allocation.freed_at is None:
            self._allocations[allocation] = memory
        return memory

    def _of_host(self, array: object, address: int) -> tuple[Memory, int]:
        if not isinstance(array, np.ndarray):
            return self.raw, address
        array = whole_array(array)
        if self._keeps_arrays and not array.flags.owndata:
            # Each transfer of a tensor or a bytearray makes a new array, with the same address.
            return self.raw, address
        if array not in self._arrays:
            name = f"the host's array of {array.dtype} ({array.nbytes} bytes)"
            self._arrays[array] = Memory(name)
        return self._arrays[array], address - address_of(array)
