"""Watches an element: each write to it, by a kernel, a transfer or the host."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from aiocl._core.bytecode import MAX_LANES
from aiocl._devices.interpreter import (
    InterpretedProgram,
    LaunchValues,
    Part,
    Span,
    padding_of,
    parts_between,
)
from aiocl._model import (
    Allocation,
    AllocationKind,
    Artifact,
    Free,
    KernelVariable,
    Launch,
    Map,
    MemFlags,
    Place,
    Storage,
    Tapping,
    Taps,
    Unmap,
    WatchRequest,
    WeakTable,
    accesses,
)
from aiocl._scheduler import Command, Probes
from aiocl._tools.debug.earlier_writes import EarlierWrites, covers, device_bytes
from aiocl._tools.debug.elements import NotFound, find_elements
from aiocl._tools.debug.inspection import Inspection, LaunchTool, launch_title
from aiocl._tools.debug.searches import Searches
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.debug.stores import Deed, Record, deeds_of
from aiocl._tools.debug.writes import LAST_WRITES, Write, WriteLog
from aiocl._tools.view import ContextView

_MOST_STORES_IN_A_WRITE = 32


@dataclasses.dataclass(eq=False)
class _Element:
    """A part of a buffer, or of a variable. `values` know its type."""

    part: Part
    values: LaunchValues
    home: Allocation | None = None
    content: bytes = b""
    """What a part of a buffer was last seen to hold."""
    launches: int = 0
    """How many that may write to it are running."""

    @property
    def end(self) -> int:
        return self.part.address + self.part.size

    def parts_in(self, deed: Deed) -> list[Part]:
        bounds = deed.address, deed.end, deed.point.is_float
        return list(parts_between(self.values.types, self.part, *bounds))


_Kept = tuple[Inspection, int, list[_Element]]


class Watching(LaunchTool[_Kept]):
    def __init__(
        self,
        view: ContextView,
        files: SourceFiles,
        requests: Sequence[WatchRequest],
        searches: Searches,
        tell: Callable[[str], None],
    ) -> None:
        # Any kernel may write to the buffer, but only those that are given it will slow down.
        super().__init__(view, files, Tapping(Taps.STORES | Taps.VARIABLES, None))
        self._requests, self._searches, self.log = requests, searches, WriteLog(tell)
        starts = (request.path[0] for request in requests if request.path)
        self._earlier = EarlierWrites(index for index in starts if isinstance(index, int))
        self._in_buffers: dict[Allocation, dict[tuple[int, int], _Element]] = {}
        # The requests for a program's own variables, which all of its kernels can write to.
        self._at_program_scope = WeakTable[Artifact, list[WatchRequest]]()

    # Kernels

    def program_built(self, artifact: Artifact) -> None:
        program = InterpretedProgram.of(artifact)
        for request in (one for one in self._requests if one.kernel in program.kernels):
            if (listing := program.tapped_listing(request.kernel)) is None:
                continue
            types, variables, *_ = listing.code.symbols
            named = [one for one in variables if one.name == request.variable]
            elements = {types[one.type].element for one in named} - {-1}
            self._earlier.sizes |= {types[element].size for element in elements} - {0}
            if not request.launch and all(one.is_at_program_scope for one in named):
                self._at_program_scope.setdefault(artifact, []).append(request)

    def begin(self, command: Command, number: int, probes: Probes) -> _Kept | None:
        launch: Launch = command.operation
        shared = self._at_program_scope.get(launch.artifact, [])
        requests = [one for one in self._requests if one.kernel == command.name or one in shared]
        requests = [one for one in requests if self._searches.is_its_turn(one, number)]
        if not (requests or self._written_by(launch)):
            return None
        if (inspection := self.inspection(command, probes)) is None:
            return None
        elements = [one for request in requests for one in self._find(request, inspection, launch)]
        if not (elements := list(dict.fromkeys([*elements, *self._written_by(launch)]))):
            return None
        probes.listener = inspection
        # The pieces of a write lie far apart in the log, with those of other lanes between them.
        stores = min(max(element.part.size for element in elements), _MOST_STORES_IN_A_WRITE)
        room = (max(self.log.room, LAST_WRITES) + 2 * MAX_LANES * (stores > 1)) * stores
        for element in elements:
            self._notice_host(element)
            element.launches += 1
            padding = padding_of(element.values.types, element.part.type)
            inspection.watch(element.part.address, element.end, padding, room)
        return inspection, number, elements

    def _find(
        self, request: WatchRequest, inspection: Inspection, launch: Launch
    ) -> Iterator[_Element]:
        is_its_kernel = request.kernel == launch.signature.name
        try:
            found = find_elements(inspection.values, request, is_its_kernel)
        except NotFound as reason:
            if is_its_kernel:
                self._searches.missed(request, str(reason))
            return
        self._searches.met(request)
        given = dict(
            zip((one.name for one in launch.signature.parameters), launch.arguments, strict=True)
        )
        for span, part in found:
            element, place = _Element(part, inspection.values), given.get(span.part.name)
            if span.is_argument and isinstance(place, Place) and place.storage:
                element.home = place.storage.home()[0]
                known = self._in_buffers.setdefault(element.home, {})
                if known.setdefault((part.address, part.size), element) is element:
                    self._catch_up(element, element.home, span)
                element = known[part.address, part.size]
            yield element

    def _written_by(self, operation: object) -> list[_Element]:
        return [
            element
            for access in (accesses(operation) if self._in_buffers else ())
            if access.writes and (storage := access.place.storage)
            for element in self._in_buffers.get(storage.home()[0], {}).values()
            if covers(access, element.part.address, element.end)
        ]

    def end(self, command: Command, kept: _Kept) -> None:
        inspection, number, elements = kept
        by = f"{launch_title(command.name, number)}, enqueued at {command.place}"

        def add(deeds: Iterable[Deed]) -> None:
            for deed, element in itertools.product(deeds, elements):
                place = inspection.locate(inspection.code.frames[deed.point.frame])
                for one in deed.assignments(element.values, element.parts_in(deed)):
                    self._add(one, by, command.name, number, deed.item, place.file, place.line)

        def deeds_in(records: list[Record]) -> list[Deed]:
            deeds = deeds_of(records, inspection.points, False)  # Some store only padding.
            return [deed for deed in deeds if any(one.parts_in(deed) for one in elements)]

        *halves, total = inspection.writes()
        first, last = map(deeds_in, halves)
        head = first[: self.log.room]
        tail = (last or first[len(head) :])[-LAST_WRITES:]
        add(head)
        self.log.skip((total if last else len(first)) - len(head) - len(tail))
        add(tail)
        for element in elements:
            element.launches -= 1
            element.content = _content(element)

    # Transfers and the host

    def allocated(self, storage: Storage) -> None:
        allocation = storage.allocation
        if allocation.parent is None and allocation.image is None:
            is_filled = allocation.flags & (MemFlags.COPY_HOST_PTR | MemFlags.USE_HOST_PTR)
            self._earlier.add(
                storage, None, f"the making of {allocation}" if is_filled else "", True
            )

    def freed(self, allocation: Allocation, by: Command | None) -> None:
        self._earlier.forget(allocation)
        for element in self._in_buffers.pop(allocation, {}).values():
            element.home = None

    def command_ended(self, command: Command) -> None:
        super().command_ended(command)
        operation = command.operation
        if command.failure is not None or isinstance(operation, Map | Free):
            return
        is_certain = not isinstance(operation, Launch | Unmap)
        by = f"the host, before {command}" if isinstance(operation, Unmap) else str(command)
        for element in () if isinstance(operation, Launch) else self._written_by(operation):
            self._notice(element, _content(element), by, is_certain)
        for access in accesses(operation):
            storage = access.place.storage
            if access.writes and storage and storage.allocation.freed_at is None:
                self._earlier.add(storage, access, by, is_certain)

    def _catch_up(self, element: _Element, home: Allocation, span: Span) -> None:
        """Report the writes from before the element was known."""
        part, types = element.part, element.values.types
        size = types[types[span.part.type].element].size
        skipped = (part.address - span.part.address) % size
        element.content = bytes(part.size)
        self.log.lacks_earliest |= self._earlier.is_cut(home)
        for earlier, data in self._earlier.of(home, (part.address - skipped, size)):
            self._notice(element, data[skipped:][: part.size], earlier.by, earlier.is_certain)
        if not _is_shared(home):
            self._notice(element, _content(element), "an earlier command", False)

    def _notice_host(self, element: _Element) -> None:
        if element.home and _is_shared(element.home) and not element.launches:
            self._notice(element, _content(element), "the host", False)

    def _notice(self, element: _Element, content: bytes, by: str, is_certain: bool) -> None:
        if by and (is_certain or content != element.content):
            self._add(element.values.value_of(element.part, content), by)
        element.content = content

    def _add(self, written: KernelVariable, by: str, *store: Any) -> None:
        self.log.add(Write(written.name, written.value, written.text, by, *store))

    def flush(self) -> None:
        self.log.flush()


def _content(element: _Element) -> bytes:
    if element.home is None:
        return element.content
    return device_bytes(element.home, element.part.address, element.part.size)


def _is_shared(allocation: Allocation) -> bool:
    """Whether the host can write to it with no command that would tell."""
    return allocation.kind is AllocationKind.SVM or bool(allocation.flags & MemFlags.USE_HOST_PTR)
