"""Tracks the memory that the host has mapped, and finds commands that use it meanwhile."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass

from aiocl._core.shadow import overlap
from aiocl._devices import bytes_at
from aiocl._model import AllocationKind, Finding, MapFlags, MappedRange, Place
from aiocl._scheduler import Command
from aiocl._tools.checks import messages
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.ranges import Ranges, between
from aiocl._tools.checks.steps import Step


@dataclass(eq=False, slots=True)
class Mapped:
    memory: Memory
    # As the specification says, mapping a buffer puts all of it off limits. For SVM, only the
    # mapped range is.
    forbidden: Ranges
    writable: bool
    map: Command
    step: Step | None = None  # the map's, once it has ended
    unmap: Command | None = None
    # For a read-only map, this has `Memory.writes` and a checksum from when the map completed.
    content: tuple[int, int] | None = None

    def spans(self, step: Step) -> bool:
        """Whether `step` follows the map, and was enqueued before any unmap."""
        return (
            self.step is not None
            and self.step.precedes(step.clock)
            and (self.unmap is None or self.unmap.serial > step.command.serial)
        )


class Mappings:
    def __init__(self, memories: Memories) -> None:
        self._memories = memories
        self._by_mapping: dict[int, Mapped] = {}
        self._by_memory: dict[Memory, dict[Mapped, None]] = {}

    def map_added(self, command: Command, mapping: MappedRange) -> Mapped:
        memory, start = self._memories.find(Place(mapping.storage, 0))
        forbidden = between(start, start + mapping.storage.allocation.size)
        if mapping.storage.allocation.kind is AllocationKind.SVM:
            forbidden = between(mapping.offset, mapping.offset + mapping.size)
        mapped = Mapped(memory, forbidden, mapping.flags != MapFlags.READ, command)
        self._by_mapping[id(mapping)] = mapped
        self._by_memory.setdefault(memory, {})[mapped] = None
        return mapped

    def map_completed(self, mapped: Mapped, mapping: MappedRange) -> None:
        if not mapped.writable and mapped.unmap is None:
            mapped.content = mapped.memory.writes, _checksum(mapping)

    def unmap_added(self, command: Command, mapping: MappedRange) -> Mapped | None:
        mapped = self._by_mapping.pop(id(mapping), None) if mapping.size else None
        if mapped is not None:
            mapped.unmap = command
        return mapped

    def host_write(self, mapped: Mapped, mapping: MappedRange) -> Finding | None:
        """A finding if a read-only map has changed, and only the host can have changed it."""
        if mapped.content is None or mapped.unmap is None or mapped.memory.is_freed:
            return None
        writes, checksum = mapped.content
        alone = not any(other.writable for other in self._by_memory.get(mapped.memory, ()))
        if alone and writes == mapped.memory.writes and checksum != _checksum(mapping):
            return messages.wrote_to_read_map(mapped.map, mapped.unmap, mapped.memory)
        return None

    def unmap_ended(self, mapped: Mapped) -> None:
        others = self._by_memory.get(mapped.memory, {})
        others.pop(mapped, None)
        if not others:
            self._by_memory.pop(mapped.memory, None)

    def forget(self, memory: Memory) -> None:
        if gone := self._by_memory.pop(memory, None):
            self._by_mapping = {key: m for key, m in self._by_mapping.items() if m not in gone}

    def intruded_on(self, step: Step, use: Use) -> Iterator[Command]:
        """The maps that forbid this use."""
        for mapped in self._by_memory.get(use.memory, ()):
            conflicts = (use.writes or mapped.writable) and overlap(use.ranges, mapped.forbidden)
            if conflicts and mapped.spans(step):
                yield mapped.map


def _checksum(mapping: MappedRange) -> int:
    return zlib.crc32(bytes_at(mapping.address, mapping.size, None).data)
