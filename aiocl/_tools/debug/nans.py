"""Finds where each kernel first makes a NaN."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from aiocl._compiler import Point, TypeKind
from aiocl._devices.interpreter import number_in
from aiocl._model import KernelFrame, Tapping, Taps, describe_frames, html_table, printable_lines
from aiocl._scheduler import Command, Probes
from aiocl._tools.debug.display import Results
from aiocl._tools.debug.inspection import Inspection, LaunchTool, launch_title
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.view import ContextView


@dataclasses.dataclass(frozen=True)
class FirstNaN:
    kernel: str
    launch: int
    """Which of the kernel's launches it was, counted from 1."""
    global_id: tuple[int, int, int]
    enqueued_at: str
    file: str
    line: int
    text: str
    expression: str
    """The operation with its operands, such as `sqrt(-1.0)`."""
    operands: tuple[Any, ...]
    was_made: bool
    """False if the kernel made none of its own, and only passed on one that it had read."""
    frames: tuple[KernelFrame, ...] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        calls = zip(self.frames, self.frames[1:], strict=False)
        lines = [
            self._title(),
            f"{self.file}:{self.line}   {self.text}",
            *(f"  in '{one.function}', called at {by.file}:{by.line}" for one, by in calls),
            f"work-item {self.global_id} in launch {self.launch}, enqueued at {self.enqueued_at}",
            *describe_frames(self.frames, self.global_id),
        ]
        return printable_lines("\n  ".join(lines))

    def _repr_html_(self) -> str:
        rows = [("line", f"{self.file}:{self.line}", self.text)]
        rows += [("work-item", str(self.global_id), launch_title(self.kernel, self.launch))]
        rows += [(one.name, one.text, one.type) for frame in self.frames for one in frame.variables]
        return html_table(self._title(), (), rows)

    def _title(self) -> str:
        if self.was_made:
            return f"kernel '{self.kernel}' first makes a NaN in {self.expression}"
        return f"kernel '{self.kernel}' makes no NaN, but first passes one on in {self.expression}"


class NaNSearch(LaunchTool[tuple[Inspection, int]]):
    def __init__(self, view: ContextView, files: SourceFiles, tell: Callable[[str], None]) -> None:
        super().__init__(view, files, Tapping(Taps.NANS | Taps.VARIABLES, None))
        self._tell = tell
        self._found: dict[tuple[str, str], FirstNaN] = {}  # by the program and the kernel

    def begin(self, command: Command, number: int, probes: Probes) -> tuple[Inspection, int] | None:
        inspection = self.inspection(command, probes)
        if inspection is None or self._has_made_one(inspection, command):
            return None
        probes.listener = inspection
        inspection.look_for_nans()
        return inspection, number

    def _has_made_one(self, inspection: Inspection, command: Command) -> bool:
        known = self._found.get((inspection.program.digest, command.name))
        return known is not None and known.was_made

    def end(self, command: Command, kept: tuple[Inspection, int]) -> None:
        (inspection, number), key = kept, (kept[0].program.digest, command.name)
        made = None if self._has_made_one(inspection, command) else inspection.first_nan(True)
        found = made or (None if key in self._found else inspection.first_nan(False))
        if found is None:
            return
        point, (item, data) = inspection.points[found[0]], found[1]
        place = inspection.locate(inspection.code.frames[point.frame])
        frames = []
        for frame in inspection.values.frames(point.frame, found[1]):
            at = self._files.locate(inspection.program, frame.file, frame.line)
            frames.append(dataclasses.replace(frame, file=at.file, line=at.line))
        facts = command.name, number, item, command.place, place.file, place.line, place.quote
        self._found[key] = FirstNaN(*facts, *_operation(point, data), bool(made), tuple(frames))
        if made:
            self._tell(str(self._found[key]))

    def flush(self) -> None:
        """A NaN that was only passed on has waited, in case a later launch made one."""
        for found in self._found.values():
            if not found.was_made:
                self._tell(str(found))

    def results(self) -> Results[FirstNaN]:
        return Results(self._found.values())


def _operation(point: Point, snapshot: bytes) -> tuple[str, tuple[Any, ...]]:
    operands, texts = [], []
    for kind, size, slots in point.operands:
        numbers = [number_in(snapshot[8 * slot : 8 * slot + size], kind) for slot in slots]
        if kind in (TypeKind.POINTER, TypeKind.OPAQUE):
            numbers = [(None, "...")]
        values, parts = zip(*numbers, strict=True)
        operands.append(values if values[1:] else values[0])
        texts.append(f"({', '.join(parts)})" if parts[1:] else parts[0])
    if point.operation == "*+":
        expression = "{} * {} + {}".format(*texts)
    elif len(point.operation) == 1:
        expression = f" {point.operation} ".join(texts)
    else:
        expression = f"{point.operation}({', '.join(texts)})" if point.operation else "a constant"
    return expression, tuple(operands)
