"""Tracks the memory that the host has mapped, and finds commands that use it meanwhile."""

from __future__ import annotations

import itertools
import zlib
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field

from aiocl._core.ranges import RangeIndex, overlap
from aiocl._devices import bytes_at
from aiocl._model import AllocationKind, Finding, MapFlags, MappedRange, Place, Site
from aiocl._scheduler import Command
from aiocl._tools.checks import messages
from aiocl._tools.checks.host import HostChecks
from aiocl._tools.checks.memories import Memories, Memory, Use
from aiocl._tools.checks.ranges import Ranges, between, bounds
from aiocl._tools.checks.steps import Step


@dataclass(eq=False, slots=True)
class Mapped:
    memory: Memory
    # As the specification says, mapping a buffer puts all of it off limits. For SVM, only the
    # mapped range is.
    forbidden: tuple[int, int]
    writable: bool
    map: Command
    step: Step | None = None  # the map's, once it has ended
    unmap: Command | None = None
    is_over: bool = False  # whether the unmap has ended
    # For a read-only map, this has `Memory.writes` from when the map completed. If the host sees
    # the device's own bytes, which leaves nothing to compare them with, it has their checksum too.
    content: tuple[int, int | None] | None = None

    def spans(self, step: Step) -> bool:
        """Whether `step` follows the map, and was enqueued before any unmap."""
        return (
            self.step is not None
            and self.step.precedes(step.clock)
            and (self.unmap is None or self.unmap.serial > step.command.serial)
        )


class _InForce:
    """Maps of one memory that have completed, and whose unmaps have not.

    Those that forbid the same bytes and were made at the same site would all give the same finding,
    so they are kept together, and a search stops at the first of them that it finds.
    """

    def __init__(self) -> None:
        self._index = RangeIndex()
        self._by_range: dict[tuple[int, int], dict[Site, OrderedDict[Mapped, None]]] = {}

    def add(self, mapped: Mapped) -> None:
        if mapped.forbidden not in self._by_range:
            self._index.add(*mapped.forbidden)
        by_site = self._by_range.setdefault(mapped.forbidden, {})
        by_site.setdefault(mapped.map.site, OrderedDict())[mapped] = None

    def remove(self, mapped: Mapped) -> None:
        by_site = self._by_range[mapped.forbidden]
        del by_site[mapped.map.site][mapped]
        if not by_site[mapped.map.site]:
            del by_site[mapped.map.site]
        if not by_site:
            del self._by_range[mapped.forbidden]
            self._index.remove(*mapped.forbidden)

    def intruded_on(self, step: Step, ranges: Ranges) -> Iterator[Mapped]:
        for forbidden in self._index.overlapping(*bounds(ranges)):
            if overlap(ranges, between(*forbidden)):
                for alike in self._by_range[forbidden].values():
                    yield from itertools.islice((one for one in alike if one.spans(step)), 1)


@dataclass(slots=True)
class _MapsOfMemory:
    # These have no unmap yet. The key is the `id` of the `MappedRange`, which holds the memory.
    awaiting_unmap: dict[int, Mapped] = field(default_factory=dict)
    # This counts each writable map, from its enqueue until the end of its unmap.
    writable_count: int = 0
    read_only: _InForce = field(default_factory=_InForce)
    writable: _InForce = field(default_factory=_InForce)

    def like(self, mapped: Mapped) -> _InForce:
        return self.writable if mapped.writable else self.read_only


class Mappings:
    def __init__(self, memories: Memories, host: HostChecks) -> None:
        self._host = host
        self._memories = memories
        self._by_memory: dict[Memory, _MapsOfMemory] = {}
        self.has_any = False
        """Whether anything has ever been mapped."""

    def map_added(self, command: Command, mapping: MappedRange) -> Mapped:
        memory, start = self._memories.find(Place(mapping.storage, 0))
        forbidden = start, start + mapping.storage.allocation.size
        if mapping.storage.allocation.kind is AllocationKind.SVM:
            forbidden = mapping.offset, mapping.offset + mapping.size
        mapped = Mapped(memory, forbidden, mapping.flags != MapFlags.READ, command)
        if (maps := self._by_memory.get(memory)) is None:
            maps = self._by_memory[memory] = _MapsOfMemory()
        self.has_any = True
        maps.awaiting_unmap[id(mapping)] = mapped
        maps.writable_count += mapped.writable
        return mapped

    def map_completed(self, mapped: Mapped, mapping: MappedRange) -> None:
        if not mapped.writable and mapped.unmap is None:
            is_apart = self._host.is_apart(mapped.memory)
            mapped.content = mapped.memory.writes, None if is_apart else _checksum(mapping)

    def map_took_effect(self, mapped: Mapped, step: Step) -> None:
        mapped.step = step
        if not mapped.is_over and (maps := self._by_memory.get(mapped.memory)):
            maps.like(mapped).add(mapped)

    def unmap_added(self, command: Command, mapping: MappedRange) -> Mapped | None:
        maps = self._by_memory.get(self._memories.find(Place(mapping.storage, 0))[0])
        mapped = maps.awaiting_unmap.pop(id(mapping), None) if maps and mapping.size else None
        if mapped is not None:
            mapped.unmap = command
        return mapped

    def host_write(self, mapped: Mapped, mapping: MappedRange) -> Finding | None:
        """A finding if a read-only map has changed, and only the host can have changed it."""
        if mapped.content is None or mapped.unmap is None or mapped.memory.is_freed:
            return None
        writes, checksum = mapped.content
        alone = not self._by_memory[mapped.memory].writable_count
        if not alone or writes != mapped.memory.writes:
            return None
        if checksum is None:
            has_changed = self._host.has_changed(mapped.memory, mapping)
        else:
            has_changed = checksum != _checksum(mapping)
        if has_changed:
            return messages.wrote_to_read_map(mapped.map, mapped.unmap, mapped.memory)
        return None

    def unmap_ended(self, mapped: Mapped) -> None:
        mapped.is_over = True
        if maps := self._by_memory.get(mapped.memory):
            maps.writable_count -= mapped.writable
            if mapped.step is not None:
                maps.like(mapped).remove(mapped)

    def forget(self, memory: Memory) -> None:
        self._by_memory.pop(memory, None)

    def intruded_on(self, step: Step, use: Use) -> Iterator[Command]:
        """The maps that forbid this use."""
        if maps := self._by_memory.get(use.memory):
            for in_force in (maps.writable, maps.read_only) if use.writes else (maps.writable,):
                yield from (mapped.map for mapped in in_force.intruded_on(step, use.ranges))


def _checksum(mapping: MappedRange) -> int:
    return zlib.crc32(bytes_at(mapping.address, mapping.size, None).data)
