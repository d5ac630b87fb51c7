"""Memory as the checks see it: through sub-buffers, down to the allocation that holds the bytes."""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

import numpy as np

from aiocl._core import order
from aiocl._devices import address_of, whole_array
from aiocl._model import (
    Allocation,
    AllocationKind,
    MemFlags,
    Place,
    Staging,
    Transfer,
    accesses,
    remover_for,
)
from aiocl._scheduler import Command
from aiocl._tools.checks import ranges as sets
from aiocl._tools.checks.contents import Contents
from aiocl._tools.checks.ranges import Ranges

_FROM_HOST = MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR


class Memory:
    """A buffer, an SVM allocation, a program-scope variable, or memory of the host's."""

    def __init__(
        self, name: object, allocation: Allocation | None = None, contents: Contents | None = None
    ) -> None:
        self.name = name
        self.allocation = allocation
        self.contents = contents or Contents(0, is_specified=True)
        self.history = order.History()
        self.writes = 0  # how many commands have written to it
        # The unfinished commands that use this SVM, each with whether it names it directly.
        self.needed_by: dict[Command, bool] = {}
        self.is_svm = allocation is not None and allocation.kind is AllocationKind.SVM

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
    def is_fine_grained(self) -> bool:
        flags = self.allocation.flags if self.allocation else 0
        return bool(flags & MemFlags.SVM_FINE_GRAIN_BUFFER)

    @property
    def is_freed(self) -> bool:
        """Only SVM can be freed while something still names it."""
        return self.allocation is not None and self.allocation.freed_at is not None


Use: TypeAlias = "order.Use[Memory]"

_Array = tuple[Memory, int, object]
"""The memory that an array is in, its address, which NumPy is slow to tell, and its remover."""


class Memories:
    def __init__(self, keeps_arrays: bool) -> None:
        """`keeps_arrays` says that a transfer's array lives until the host learns of its end."""
        self._keeps_arrays = keeps_arrays
        self._allocations: dict[Allocation, Memory] = {}
        self.raw = Memory("the host's memory")
        self._arrays: dict[int, _Array] = {}  # by `id`

    def uses(self, operation: object) -> list[Use]:
        """Those of its `accesses`. For a transfer, that is the source's and then the target's."""
        if type(operation) is Transfer:  # It is so quick that making each `Access` would show.
            region = operation.region
            return [
                self._use(operation.source, region, False),
                self._use(operation.target, region, True),
            ]
        return [self._use(one.place, one.region, one.writes) for one in accesses(operation)]

    def _use(self, place: Place, region: tuple[int, int, int], writes: bool) -> Use:
        if type(staging := place.owner) is Staging:
            return self._use_of_staged(staging, math.prod(region))
        memory, start = self.find(place)
        return order.Use(memory, sets.of_region(start, region, place.pitches), writes)

    def find(self, place: Place) -> tuple[Memory, int]:
        if (storage := place.storage) is None:
            return self._of_host(place.owner, place.offset)
        if (memory := self._allocations.get(storage.allocation)) is not None:
            return memory, place.offset  # Only an allocation that holds its own bytes is there.
        allocation, start = storage.home()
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
        read = sets.of_array(start, array) if 0 < size == array.nbytes else b""
        return order.Use(memory, read, False)

    def _add(self, allocation: Allocation) -> Memory:
        # aiocl cannot see the host's stores to SVM, so without poison it counts as written.
        is_specified = allocation.kind is AllocationKind.SVM or bool(allocation.flags & _FROM_HOST)
        memory = Memory(allocation, allocation, Contents(allocation.size, is_specified))
        if allocation.freed_at is None:
            self._allocations[allocation] = memory
        return memory

    def _of_host(self, array: object, address: int) -> tuple[Memory, int]:
        memory, start, _ = self._arrays.get(id(array)) or self._find_array(array)
        return memory, address - start

    def _find_array(self, array: object) -> _Array:
        if not isinstance(array, np.ndarray):
            return self.raw, 0, None
        array = whole_array(array)
        if self._keeps_arrays and not array.flags.owndata:
            # Each transfer of a tensor or a bytearray makes a new array, with the same address.
            return self.raw, 0, None
        if (known := self._arrays.get(id(array))) is None:
            name = _name_of_array(array.dtype, array.nbytes)
            remover = remover_for(array, self._arrays, id(array))
            known = self._arrays[id(array)] = Memory(name), address_of(array), remover
        return known


@functools.lru_cache
def _name_of_array(dtype: np.dtype[Any], size: int) -> str:
    """NumPy takes longer to print a type than a small transfer takes."""
    return f"the host's array of {dtype} ({size} bytes)"
