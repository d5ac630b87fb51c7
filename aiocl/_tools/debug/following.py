"""Follows a work-item: each line that it runs, with what that line assigns."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from aiocl._core.bytecode import Tap
from aiocl._model import FollowRequest, KernelVariable, Tapping, Taps, html_table, printable
from aiocl._scheduler import Command, Probes
from aiocl._tools.debug.display import Results
from aiocl._tools.debug.inspection import Inspection, LaunchTool, launch_title
from aiocl._tools.debug.searches import Searches, lack_of_item
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.debug.stores import Deed, deeds_of
from aiocl._tools.view import ContextView
from aiocl._tools.wording import counted

FIRST_LINES, LAST_LINES, MOST_LAUNCHES = 400, 100, 3
_RECORDS = 64 * FIRST_LINES  # A line that copies a struct takes many.
_MOST_SHOWN = 16  # of the assignments of one line
_TEXT_WIDTH = 48


@dataclasses.dataclass(frozen=True)
class FollowedLine:
    """`line["sum"]` is the last value that it has assigned to `sum`."""

    file: str
    line: int
    function: str
    depth: int
    """How many calls lie between the kernel and the function."""
    text: str
    assignments: tuple[KernelVariable, ...]
    resumes: bool = False
    """Whether this is the rest of an earlier line, as after a call."""

    def __getitem__(self, name: str) -> Any:
        return {one.name: one.value for one in self.assignments}[name]

    def _cells(self) -> tuple[str, str, str]:
        shown = list(map(str, self.assignments[:_MOST_SHOWN]))
        if spare := len(self.assignments) - len(shown):
            shown.append(f"and {spare:,} more")
        text = "  " * min(self.depth, 16) + "... " * self.resumes + self.text
        return f"{self.file}:{self.line}", text, ", ".join(shown)


@dataclasses.dataclass(frozen=True)
class FollowedItem:
    """What one work-item did in one launch."""

    kernel: str
    launch: int
    """Which of the kernel's launches it was, counted from 1."""
    global_id: tuple[int, int, int]
    enqueued_at: str
    lines: tuple[FollowedLine, ...]
    left_out: int
    """How many more lines it ran, which would come before `lines[gap]`."""
    gap: int
    was_stopped: bool
    """Whether a fault or a cancellation ended the launch, perhaps before the work-item's end."""

    def values_of(self, name: str) -> list[Any]:
        """Each value that the lines assign to a variable or an element, in order."""
        return [one.value for line in self.lines for one in line.assignments if one.name == name]

    def __str__(self) -> str:
        rows = [tuple(map(printable, row)) for row in self._rows()]
        places = max((len(row[0]) for row in rows), default=0)
        texts = min(max((len(row[1]) for row in rows if row[2]), default=0), _TEXT_WIDTH)
        lines = (f"  {a:{places}}  " + (f"{b:{texts}}  -> {c}" if c else b) for a, b, c in rows)
        return "\n".join([printable(self._title()), *lines])

    def _repr_html_(self) -> str:
        return html_table(self._title(), ("Line", "Source", "Assigned"), self._rows())

    def _title(self) -> str:
        launch = launch_title(self.kernel, self.launch)
        return f"work-item {self.global_id} in {launch}, enqueued at {self.enqueued_at}"

    def _rows(self) -> list[tuple[str, str, str]]:
        rows = [line._cells() for line in self.lines]  # noqa: SLF001
        if self.left_out:
            rows.insert(self.gap, ("...", f"{counted(self.left_out, 'line')} left out", ""))
        if self.was_stopped:
            rows.append(("", "the launch was stopped" + " before it began" * (not rows), ""))
        return rows


_Kept = tuple[Inspection, int, dict[tuple[int, int, int], int]]


class Following(LaunchTool[_Kept]):
    def __init__(
        self,
        view: ContextView,
        files: SourceFiles,
        requests: Sequence[FollowRequest],
        searches: Searches,
        tell: Callable[[str], None],
    ) -> None:
        kernels = frozenset(request.kernel for request in requests)
        super().__init__(view, files, Tapping(Taps.LINES | Taps.STORES | Taps.VARIABLES, kernels))
        self._requests, self._searches, self._tell = requests, searches, tell
        self._chances = Counter[FollowRequest]()
        self._followed: list[FollowedItem] = []

    def begin(self, command: Command, number: int, probes: Probes) -> _Kept | None:
        items = []
        for request in self._requests:
            if request.kernel != command.name or not self._searches.is_its_turn(request, number):
                continue
            if lack := lack_of_item(command.operation, request.item):
                self._searches.missed(request, lack)
                continue
            self._searches.met(request)
            self._chances[request] += 1
            items += [request.item] * (self._chances[request] <= MOST_LAUNCHES)
        if not items or (inspection := self.inspection(command, probes)) is None:
            return None
        probes.listener = inspection
        return inspection, number, {item: inspection.follow(item, _RECORDS) for item in items}

    def end(self, command: Command, kept: _Kept) -> None:
        inspection, number, logs = kept
        for item, log in logs.items():
            *halves, total = inspection.followed(log)
            first, last = (deeds_of(records, inspection.points, True) for records in halves)
            first, last = _within_bounds(first, last)
            head, tail = (list(_lines(inspection, deeds)) for deeds in (first, last))
            left_out = total - sum(deed.point.kind != Tap.STORE for deed in (*first, *last))
            lines, was_stopped = (
                (*head, *tail),
                command.failure is not None or inspection.is_cut_short,
            )
            facts = command.name, number, item, command.place, lines, left_out, len(head)
            self._followed.append(FollowedItem(*facts, was_stopped))
            self._tell(str(self._followed[-1]))

    def flush(self) -> None:
        for note in self.results().notes:
            self._tell(note)

    def results(self) -> Results[FollowedItem]:
        notes = (
            f"{request.text}: {spare:,} more of its launches left out; ask for one by its number,"
            f" as in {request.kernel}#{MOST_LAUNCHES + 1}:{request.text.partition(':')[2]}"
            for request, count in self._chances.items()
            if (spare := count - MOST_LAUNCHES) > 0
        )
        return Results(self._followed, notes)


def _within_bounds(first: list[Deed], last: list[Deed]) -> tuple[list[Deed], list[Deed]]:
    """The deeds of the first and last lines. `last` is empty if nothing is missing before it."""
    starts = [at for at, deed in enumerate(first) if deed.point.kind != Tap.STORE]
    if not last and len(starts) <= FIRST_LINES + LAST_LINES:
        return first, []
    head, last = first[: starts[FIRST_LINES]] if starts[FIRST_LINES:] else first, last or first
    starts = [at for at, deed in enumerate(last) if deed.point.kind != Tap.STORE][-LAST_LINES:]
    return head, last[starts[0] :] if starts else last


def _lines(inspection: Inspection, deeds: Iterable[Deed]) -> Iterator[FollowedLine]:
    code, values = inspection.code, inspection.values
    # An argument is set before its function's first line begins, and is shown on that line.
    scopes = zip(values.variables, code.symbols.variables, strict=True)
    arguments = {span.part.address: one.scope for span, one in scopes if not one.line}
    rows: list[tuple[int, bool, list[tuple[int | None, KernelVariable]]]] = []
    for deed in deeds:
        frame = code.frames[deed.point.frame]
        if deed.point.kind != Tap.STORE:
            given = []
            while (
                deed.point.kind == Tap.CALL
                and rows
                and (made := rows[-1][2])
                and made[-1][0] == frame.scope
            ):
                given.append(made.pop())
                rows[-1:] = rows[-1:] if made or not rows[-1][1] else []
            names = list(values.visible(frame))
            given.sort(key=lambda one: names.index(one[1].name) if one[1].name in names else 0)
            rows.append((deed.point.frame, False, given))
        elif span := values.span_at(deed.address):
            if not rows or code.frames[rows[-1][0]][:4] != frame[:4]:
                rows.append((deed.point.frame, True, []))
            parts = values.parts(span, deed.address, deed.end, deed.point.is_float)
            scope = None if span.is_argument else arguments.get(span.part.address)
            rows[-1][2].extend((scope, one) for one in deed.assignments(values, parts))
    for number, resumes, made in rows:
        frame, depth = code.frames[number], len(code.stack(number)) - 1
        place, assigned = inspection.locate(frame), tuple(one for _, one in made)
        yield FollowedLine(
            place.file, place.line, frame.function, depth, place.quote, assigned, resumes
        )
