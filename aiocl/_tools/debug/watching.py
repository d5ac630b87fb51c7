"""Watches an element: each write to it, by a kernel, a transfer or the host."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from aiocl._devices.interpreter import InterpretedProgram, LaunchValues, Part, Span, parts_between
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
    accesses,
    printable,
)
from aiocl._scheduler import Command, Probes
from aiocl._tools.debug.display import Results, html_table
from aiocl._tools.debug.earlier_writes import EarlierWrites, covers, device_bytes
from aiocl._tools.debug.elements import NotFound, find_elements
from aiocl._tools.debug.inspection import Inspection, LaunchTool, launch_title
from aiocl._tools.debug.searches import Searches
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.debug.stores import Record, deeds_of
from aiocl._tools.view import ContextView
from aiocl._tools.wording import counted

FIRST_WRITES, LAST_WRITES = 500, 100
_STORES_IN_A_WRITE = 16  # as for the longest vector


@dataclasses.dataclass(frozen=True)
class Write:
    name: str
    """What was written: the watched element, or a part of it."""
    value: Any
    text: str
    """The value as a message shows it."""
    by: str
    """The launch, the transfer or the host, in words. The rest is for the store of a kernel."""
    kernel: str | None = None
    launch: int | None = None
    global_id: tuple[int, int, int] | None = None
    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        store = (
            f"at {self.file}:{self.line}, by work-item {self.global_id} in" if self.file else "by"
        )
        return printable(f"{self.name} = {self.text}   {store} {self.by}")

    def _repr_html_(self) -> str:
        return Writes([self])._repr_html_()


class Writes(Results[Write]):
    def _repr_html_(self) -> str:
        rows = (
            (
                one.name,
                one.text,
                f"{one.file}:{one.line}" if one.file else "",
                one.global_id or "",
                one.by,
            )
            for one in self
        )
        return html_table(
            "; ".join(self.notes), ("Element", "Value", "Line", "Work-item", "By"), rows
        )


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
        self._requests, self._searches, self._tell = requests, searches, tell
        starts = (request.path[0] for request in requests if request.path)
        self._earlier = EarlierWrites(index for index in starts if isinstance(index, int))
        self._in_buffers: dict[Allocation, dict[tuple[int, int], _Element]] = {}
        self._first: list[Write] = []
        self._last = deque[Write](maxlen=LAST_WRITES)
        self._left_out, self._lacks_earliest = 0, False

    # Kernels

    def program_built(self, artifact: Artifact) -> None:
        program = InterpretedProgram.of(artifact)
        for request in self._requests:
            if request.kernel in program.kernels and (
                listing := program.tapped_listing(request.kernel)
            ):
                symbols, types = listing.code.symbols, listing.code.symbols.types
                named = (
                    types[one.type] for one in symbols.variables if one.name == request.variable
                )
                self._earlier.sizes |= {
                    types[one.element].size for one in named if one.element >= 0
                } - {0}

    def begin(self, command: Command, number: int, probes: Probes) -> _Kept | None:
        launch: Launch = command.operation
        requests = [one for one in self._requests if one.kernel == command.name]
        requests = [one for one in requests if self._searches.is_its_turn(one, number)]
        if not (requests or self._written_by(launch)):
            return None
        if (inspection := self.inspection(command, probes)) is None:
            return None
        elements = [one for request in requests for one in self._find(request, inspection, launch)]
        if not (elements := list(dict.fromkeys([*elements, *self._written_by(launch)]))):
            return None
        probes.listener = inspection
        wanted = FIRST_WRITES if len(self._first) < FIRST_WRITES else LAST_WRITES
        for element in elements:
            self._notice_host(element)
            element.launches += 1
            room = wanted * min(-(-element.part.size // 4), _STORES_IN_A_WRITE)
            inspection.watch(element.part.address, element.end, room)
        return inspection, number, elements

    def _find(
        self, request: WatchRequest, inspection: Inspection, launch: Launch
    ) -> Iterator[_Element]:
        try:
            found = find_elements(inspection.values, request)
        except NotFound as reason:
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

        def add(records: Iterable[Record]) -> None:
            for deed in deeds_of(records, inspection.points):
                place = inspection.locate(inspection.code.frames[deed.point.frame])
                for element in elements:
                    values, bounds = element.values, (deed.address, deed.end, deed.point.is_float)
                    parts = parts_between(values.types, element.part, *bounds)
                    for one in deed.assignments(values, parts):
                        self._add(one, by, command.name, number, deed.item, place.file, place.line)

        first, last, total = inspection.writes()
        add(first)
        if last:
            self._left_out += total - len(first) - len(last) + len(self._last)
            self._last.clear()
            add(last)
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
        self._lacks_earliest |= self._earlier.is_cut(home)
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

    # Results

    def _add(self, written: KernelVariable, by: str, *store: Any) -> None:
        write = Write(written.name, written.value, written.text, by, *store)
        if len(self._first) < FIRST_WRITES and not self._left_out:
            self._first.append(write)
            self._tell(str(write))
        else:
            self._left_out += len(self._last) == LAST_WRITES
            self._last.append(write)

    def _notes(self) -> list[str]:
        gap = f"{counted(self._left_out, 'write')} left out, after the first {len(self._first)}"
        earliest = "the earliest writes, from before the kernel's first launch, are left out"
        return [earliest] * self._lacks_earliest + [gap] * bool(self._left_out)

    def results(self) -> Writes:
        return Writes([*self._first, *self._last], self._notes())

    def flush(self) -> None:
        for text in [*self._notes(), *map(str, self._last)]:
            self._tell(text)


def _content(element: _Element) -> bytes:
    if element.home is None:
        return element.content
    return device_bytes(element.home, element.part.address, element.part.size)


def _is_shared(allocation: Allocation) -> bool:
    """Whether the host can write to it with no command that would tell."""
    return allocation.kind is AllocationKind.SVM or bool(allocation.flags & MemFlags.USE_HOST_PTR)
