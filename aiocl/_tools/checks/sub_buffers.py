"""The strict rule for sub-buffers: a device may move a buffer as a whole.

So a buffer and its sub-buffer, or two sub-buffers that overlap, may be used in no order only if
both are just read. That holds even if the commands touch different bytes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiocl._core.order import Conflict, History, Timeline
from aiocl._core.ranges import AddressIndex
from aiocl._model import Access, AllocationKind, Place
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.ranges import Ranges, between
from aiocl._tools.checks.steps import Step

_ANYWHERE = between(0, 1)


class Part(NamedTuple):
    """A buffer or sub-buffer, by the bytes that it has of its memory."""

    ranges: Ranges
    is_sub_buffer: bool


class PartUse(NamedTuple):
    memory: Memory
    part: Part
    writes: bool


def parts_used(memories: Memories, accesses: Sequence[Access]) -> list[PartUse]:
    used = []
    for access in accesses:
        storage = access.place.storage
        if storage is not None and storage.allocation.kind is not AllocationKind.SVM:
            memory, start = memories.find(Place(storage, 0))
            ranges = between(start, start + storage.allocation.size)
            part = Part(ranges, storage.allocation.parent is not None)
            used.append(PartUse(memory, part, access.writes))
    return used


class SubBuffers:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self._parts: dict[Memory, tuple[AddressIndex[Part], dict[Part, History]]] = {}

    def forget(self, memory: Memory) -> None:
        self._parts.pop(memory, None)

    def conflicts(
        self, step: Step, declared: Sequence[PartUse], uses: Sequence[Use]
    ) -> Iterator[tuple[PartUse, Conflict]]:
        """Note the step too. Its `uses` tell whether a kernel really wrote what it could."""
        touched = {use.memory for use in uses}
        written = {use.memory for use in uses if use.writes}
        made = [
            one._replace(writes=one.writes and one.memory in written)
            for one in declared
            if one.memory in touched
        ]
        for one in made:
            index, histories = self._parts.setdefault(one.memory, (AddressIndex(), {}))
            for other in index.overlapping(one.part.ranges):
                if other != one.part:
                    for conflict in histories[other].conflicts(_ANYWHERE, one.writes, step.clock):
                        yield one, conflict
        for memory, part, writes in made:
            index, histories = self._parts[memory]
            if part not in histories:
                index.add(part, part.ranges)
                histories[part] = History()
            histories[part].add(_ANYWHERE, writes, step, self._timeline)
