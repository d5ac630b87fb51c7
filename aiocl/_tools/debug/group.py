"""A work-group that stands still: where its work-items are, and what its memory holds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from aiocl._compiler import Frame
from aiocl._core.bytecode import GEOMETRY, INSTRUCTIONS, UNSET, VECTOR, Storage, Tap, tagged_start
from aiocl._core.taps import Stop
from aiocl._devices import bytes_at
from aiocl._devices.interpreter import Span
from aiocl._model import cached_property
from aiocl._tools.debug.arithmetic import Array
from aiocl._tools.debug.inspection import Inspection
from aiocl._tools.debug.stores import Item

_SIZES = (
    "group_id",
    "global_size",
    "local_size",
    "enqueued_local_size",
    "num_groups",
    "global_offset",
)
QUERIES = (
    "global_id",
    "local_id",
    *_SIZES,
    "local_linear_id",
    "sub_group_id",
    "sub_group_local_id",
    "work_dim",
)
NO_MEMORY = -2
"""In the place of a byte: the launch has no memory there. -1 is a byte that is not set yet."""


class Group:
    def __init__(self, stop: Stop, inspection: Inspection) -> None:
        self.stop, self.inspection = stop, inspection
        self._code, self._values = inspection.code, inspection.values

    def geometry(self, name: str) -> Item:
        return self.stop.geometry(GEOMETRY.index(name))

    # Work-items

    def lane_of(self, item: Item) -> int | None:
        x, y, z = (at - start for at, start in zip(item, self.geometry("origin"), strict=True))
        sizes, (width, height, _) = self.geometry("local_size"), self.stop.box
        is_here = all(0 <= at < size for at, size in zip((x, y, z), sizes, strict=True))
        return x + width * (y + height * z) if is_here else None

    def has_passed(self, item: Item) -> bool:
        """Whether the work-item's group comes before this one."""
        rows = item, self.geometry("global_offset"), self.geometry("enqueued_local_size")
        theirs = tuple((at - start) // size for at, start, size in zip(*rows, strict=True))
        return theirs[::-1] < self.geometry("group_id")[::-1]

    def local_ids(self, lanes: Array) -> tuple[Array, Array, Array]:
        width, height, _ = self.stop.box
        return lanes % width, lanes // width % height, lanes // width // height

    def query(self, name: str, lanes: Array) -> Sequence[Any] | None:
        """What `get_NAME` gives in those lanes: for each dimension, or one if it takes none."""
        local, (width, height, _) = self.local_ids(lanes), self.geometry("local_size")
        linear = local[0] + width * (local[1] + height * local[2])
        size = self.geometry("sub_group_size")[0]
        starts = zip(local, self.geometry("origin"), strict=True)
        return {
            "global_id": [at.astype("u8") + np.uint64(start) for at, start in starts],
            "local_id": local,
            "local_linear_id": [linear.astype("u8")],
            "sub_group_id": [(linear // size).astype("u4")],
            "sub_group_local_id": [(linear % size).astype("u4")],
            "work_dim": [np.uint32(self.geometry("work_dim")[0])],
            **{row: self.geometry(row) for row in _SIZES},
        }.get(name)

    def item_of(self, lane: int) -> Item:
        pairs = zip(self.geometry("origin"), self.local_ids(np.array(lane)), strict=True)
        x, y, z = (start + int(at) for start, at in pairs)
        return x, y, z

    @cached_property
    def lanes(self) -> Array:
        """In the order of their ids. The last group in a row may not fill its box."""
        (x, y, z), (width, height, _) = self.geometry("local_size"), self.stop.box
        return np.arange(z * height * width).reshape(z, height, width)[:, :y, :x].ravel()

    @cached_property
    def concerned(self) -> Array:
        """The lanes that have come to the place of the stop."""
        return np.flatnonzero(self.stop.concerned())

    def stack_at(self, position: int) -> list[Frame]:
        """The calls of a work-item at that `Stop.position`. One that has ended has none."""
        if position < 0 or INSTRUCTIONS[self._instructions[position][0]].name == "leave":
            return []
        return self._code.stack(self._code.frame_of(self.next_tap(position)))

    def next_tap(self, position: int) -> int:
        """Lanes that wait at a line have yet to run some instructions before its tap.

        If they wait in the middle of a line, this gives an instruction of that line.
        """
        for ahead in range(position, len(self._instructions)):
            name, operands = INSTRUCTIONS[self._instructions[ahead][0]]
            is_assignment = self._kept_at(ahead) is not None and not self._unsets(ahead)
            ends_the_search = name.startswith(("tap", "store", "atomic")) or is_assignment
            if ends_the_search and position != self.stop.instruction:
                return ahead
            if name == "leave" or "t" in operands:
                break
        return position

    def _kept_at(self, position: int) -> int | None:
        """The slot that the instruction copies a value to, if any."""
        opcode, target, *_ = self._instructions[position]
        return self._slots.get(target) if INSTRUCTIONS[opcode].name.startswith("blend") else None

    def _unsets(self, position: int) -> bool:
        constants = np.frombuffer(self._code.constants, np.uint32)[::2]
        source = self._instructions[position][2]
        return bool(source < len(constants) and constants[source] == UNSET)

    @cached_property
    def _slots(self) -> dict[int, int]:
        """By their registers."""
        sizes = (size // 4 for size in self._code.symbols.slot_sizes)
        registers = accumulate(sizes, initial=VECTOR + self._code.vectors)
        return {register: slot for slot, register in enumerate(registers)}

    @cached_property
    def _undeclared(self) -> dict[int, list[int]]:
        """For a slot: the lanes that wait at its declaration, where it may have an old value."""
        found = defaultdict[int, list[int]](list)
        for position, lanes in self.by_position.items():
            for ahead in range(position, self.next_tap(position)) if position >= 0 else ():
                if (slot := self._kept_at(ahead)) is not None:
                    found[slot] += lanes
        return found

    @cached_property
    def by_position(self) -> dict[int, list[int]]:
        lanes = defaultdict(list)
        for lane in self.lanes.tolist():
            lanes[self.stop.position(lane)].append(lane)
        return lanes

    @cached_property
    def _instructions(self) -> Sequence[Sequence[int]]:
        return self._code.instructions()

    @cached_property
    def entry(self) -> Frame:
        """The kernel's own first line."""
        calls = (point.frame for point in self.inspection.points if point.kind == Tap.CALL)
        return self._code.frames[next(calls, 0)]

    # Memory

    def read(self, lanes: Array, addresses: Array, size: int) -> Array:
        """For each lane, a row of the bytes that it sees at its address."""
        found = np.full((len(lanes), size), NO_MEMORY, np.int16)
        pending = np.ones(len(lanes), bool)
        while pending.any():
            first = int(pending.argmax())
            if span := self._span_at(int(addresses[first])):
                offsets = addresses - np.uint64(span.bounds.address)
                inside = pending & (offsets < span.bounds.size)
                places = offsets[inside].astype(np.int64)[:, None] + np.arange(size)
                data = self._gather(
                    span, lanes[inside, None], np.minimum(places, span.bounds.size - 1)
                )
                found[inside] = np.where(places < span.bounds.size, data, np.int16(NO_MEMORY))
                pending &= ~inside
            pending[first] = False
        return found

    def leaves_its_memory(self, pointers: Array, addresses: Array) -> Array:
        """For each, whether the address lies outside the memory that the pointer is in."""
        found = np.zeros(len(pointers), bool)
        pending = ~found
        while pending.any():
            first = int(pending.argmax())
            same = pointers == pointers[first]
            if span := self._span_at(int(pointers[first])):
                start, size = np.uint64(span.bounds.address), span.bounds.size
                same |= pointers - start < size
                found |= same & (addresses - start >= size)
            pending &= ~same
        return found

    def _may_be_waiting(self, lanes: Array) -> bool:
        return not np.frombuffer(self.stop.concerned(), bool)[lanes].all()

    def _span_at(self, address: int) -> Span | None:
        span = self._values.span_at(address)
        return span if span and span.bounds.size else None

    def _gather(self, span: Span, lanes: Array, offsets: Array) -> Array:
        start, size, _, shift = span.bounds
        if start < tagged_start(0):
            return np.take(bytes_at(start + shift, size, None), offsets)
        if span.region < 0:
            return self._from_slots(span, lanes, offsets)
        data, unit, width = self.stop.region_layout(span.region)
        if self._code.regions[span.region].storage == Storage.PRIVATE:
            offsets = (offsets // unit * width + lanes) * unit + offsets % unit
        return np.take(bytes_at(data, int(offsets.max(initial=0)) + 1, None), offsets)

    def _from_slots(self, span: Span, lanes: Array, offsets: Array) -> Array:
        symbols, found = self._code.symbols, np.full(offsets.shape, -1, np.int16)
        for start, size, slot in symbols.variables[span.variable].pieces:
            if (within := (start <= offsets) & (offsets < start + size)).any():
                width = symbols.slot_sizes[slot]
                data = bytes_at(self.stop.slot_address(slot), width * (int(lanes.max()) + 1), None)
                within &= data.view(np.uint32)[lanes * width // 4] != UNSET
                if self._may_be_waiting(lanes):
                    within &= ~np.isin(lanes, self._undeclared.get(slot, []))
                found[within] = data[(lanes * width + offsets - start)[within]]
        return found
