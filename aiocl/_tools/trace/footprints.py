"""Writes down the memory that a command may touch, by the rule that the checks use.

A *footprint* is a list of plain tuples, packed by `marshal`. As bytes it keeps no memory alive,
gives the garbage collector nothing to scan, and goes into a journal as it is. `records` unpacks it.
"""

import itertools
import marshal
from typing import Any

import numpy as np

from aiocl._devices import address_of, whole_array
from aiocl._model import (
    Access,
    Allocation,
    AllocationKind,
    Fill,
    Launch,
    Map,
    MapFlags,
    Migrate,
    Place,
    Staging,
    Transfer,
    Unmap,
    WeakTable,
    accesses,
    next_serial,
    span_of,
)
from aiocl._scheduler import Call

Footprint = bytes | None
"""None says that the trace cannot know what is touched."""

NO_MEMORY = b""
HIDDEN_VARIABLES = "program-scope variables, if it has any"
_MOST_REMEMBERED = 1024
_RAW_MEMORY = 0  # All of a C program's own memory has this one number.
_SVM = AllocationKind.SVM  # A plain name is quicker to reach than an enum's member.

_Key = tuple[object, ...]
_Array = np.ndarray[Any, Any]
_WholeArray = tuple[int, str, int, bool]
"""An array's number, name and address, and whether its bytes belong to another object."""
_Located = tuple[int, str | tuple[Any, ...], int, int, bool]
"""A memory's number and name, an offset in it, the host's address of that or 0, and whether the
memory is borrowed. See `TraceAccess`. An allocation's name is left for readers to put in words."""


class Footprints:
    """Working out a footprint costs half as much as a small command, so recent ones are remembered.

    A key has all that decides its footprint, and nothing that would keep memory alive.
    """

    def __init__(self) -> None:
        self._recent: dict[_Key, bytes] = {}
        # A launch's key has the `id` of its signature, which must not pass to another meanwhile.
        self._signatures: list[object] = []
        self._arrays: WeakTable[_Array, _WholeArray | None] = WeakTable()
        self._array_numbers = itertools.count(1)
        self._programs: WeakTable[object, int] = WeakTable()

    def of_launch(self, launch: Launch) -> bytes:
        key: _Key = (id(launch.signature),)
        for argument in launch.arguments:
            if type(argument) is Place:
                key += (argument.storage and argument.storage.allocation,)
        artifact = launch.artifact
        if launch.reachable or artifact.global_bytes or artifact.may_hide_variables:
            program = self._number_of(artifact)
            key += (program, *[storage.allocation for storage in launch.reachable])
        if (footprint := self._recent.get(key)) is None:
            uses = [self._use(access, True) for access in accesses(launch)]
            if artifact.global_bytes or artifact.may_hide_variables:
                name = "program-scope variables" if artifact.global_bytes else HIDDEN_VARIABLES
                variables = self._number_of(artifact), name, 0, 0, False
                uses.append((variables, artifact.global_bytes or 1, None, True, True))
            footprint = self._remember(key, _packed(uses))
            self._signatures.append(launch.signature)
        return footprint

    def of_other(self, operation: object) -> Footprint:
        """The footprint of a queue's command that is not a launch."""
        if type(operation) is Transfer and type(operation.source.owner) is not Staging:
            to, out_of = operation.target, operation.source
            key: _Key = (
                to.storage.allocation if to.storage else self._array_number(to.owner),
                out_of.storage.allocation if out_of.storage else self._array_number(out_of.owner),
                (to.offset, to.pitches, out_of.offset, out_of.pitches, operation.region),
            )
        elif type(operation) is Fill and (storage := operation.target.storage):
            key = (storage.allocation, operation.target.offset, operation.size)
        elif operation is None:
            return NO_MEMORY
        elif isinstance(operation, Map | Unmap):
            return self._of_map(operation)
        else:
            return None if isinstance(operation, Call | Migrate) else self._of_plain(operation)
        return self._recent.get(key) or self._remember(key, self._of_plain(operation))

    def _array_number(self, owner: object) -> int:
        if not isinstance(owner, np.ndarray):
            return _RAW_MEMORY
        return (self._arrays.get(owner, None) or self._about(owner))[0]

    def _remember(self, key: _Key, footprint: bytes) -> bytes:
        if len(self._recent) >= _MOST_REMEMBERED:
            self._recent.clear()
            self._signatures.clear()
        self._recent[key] = footprint
        return footprint

    def _of_plain(self, operation: object) -> bytes:
        return _packed([self._use(access, not access.writes) for access in accesses(operation)])

    def _of_map(self, operation: Map | Unmap) -> bytes:
        mapping, uses = operation.mapping, []
        for access in accesses(operation):
            memory, name, start, address, is_borrowed = self._locate(access.place)
            # A map lends the host a window on a buffer, and a transfer can take that as its array.
            located = memory, name, start, address or mapping.address, is_borrowed or not address
            reads = not mapping.flags & MapFlags.WRITE_INVALIDATE_REGION
            uses.append((located, *_extent(access), reads, access.writes))
        return _packed(uses)

    def _use(self, access: Access, reads: bool) -> tuple[Any, ...]:
        place, _, writes = access
        if type(place.owner) is Staging:
            low, high = _bounds(place.owner.array)
            return self._in_array(place.owner.array, low), high - low, None, reads, writes
        return self._locate(place), *_extent(access), reads, writes

    def _locate(self, place: Place) -> _Located:
        storage, offset = place.storage, place.offset
        if storage is None:
            if isinstance(place.owner, np.ndarray):
                return self._in_array(place.owner, offset)
            return _RAW_MEMORY, "host memory", offset, offset, True
        home, start = storage.home()
        start += offset
        address = home.address if home.kind is _SVM else home.lent_at
        name = _name(home, storage.allocation)
        return home.serial, name, start, address and address + start, bool(home.lent_at)

    def _in_array(self, array: _Array, address: int) -> _Located:
        memory, name, origin, is_borrowed = self._about(array)
        return memory, name, address - origin, address, is_borrowed

    def _about(self, array: _Array) -> _WholeArray:
        whole = whole_array(array)
        if (about := self._arrays.get(whole, None)) is None:
            name = f"host array {next(self._array_numbers)}"
            about = next_serial(), name, address_of(whole), not whole.flags.owndata
            self._arrays[whole] = about
        return about

    def _number_of(self, artifact: object) -> int:
        if artifact not in self._programs:
            self._programs[artifact] = next_serial()
        return self._programs[artifact]


def _extent(access: Access) -> tuple[int, tuple[int, int] | None]:
    """The bytes from its first to its last and, if it has rows, their width and their pitch."""
    (size, rows, slices), pitches = access.region, access.place.pitches
    if rows == slices == 1:
        return size, None
    return span_of(access.region, pitches), (size, pitches[0])


def _packed(uses: list[tuple[Any, ...]]) -> bytes:
    return marshal.dumps(uses, 2)  # Later versions spend time on finding repeated objects.


def _name(home: Allocation, part: Allocation) -> str | tuple[Any, ...]:
    """The label of what the command was given, or of its parent, or else its kind and site."""
    if label := part.label or home.label:
        return str(label)
    return home.kind.value, home.site[:2]


def _bounds(array: _Array) -> tuple[int, int]:
    """The lowest address of an array of any strides, and the first one past it."""
    low = high = address_of(array)
    for step, count in zip(array.strides, array.shape, strict=True):
        low, high = low + min(step, 0) * (count - 1), high + max(step, 0) * (count - 1)
    return low, high + array.itemsize if array.size else low
