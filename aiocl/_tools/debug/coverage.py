"""Counts how many work-items have run each line, and taken each way of each branch."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from aiocl._core.bytecode import Tap
from aiocl._devices.interpreter import InterpretedProgram
from aiocl._model import Artifact, Tapping, Taps, WeakTable, html_table, printable
from aiocl._scheduler import Command, Probes
from aiocl._tools.debug.inspection import Inspection, LaunchTool
from aiocl._tools.debug.lcov import record_of
from aiocl._tools.debug.source_files import SourceFiles
from aiocl._tools.view import ContextView
from aiocl._tools.wording import table

_PROMPT_REPORTS = 1000
_MOST_MISSED_SHOWN = 20


class Spot(NamedTuple):
    """A line, or the function that begins there, or one way of one of its branches."""

    file: str
    line: int
    function: str = ""
    branch: int = 0
    way: int = -1


class Tally:
    """Adds up what any number of `Counting`s have sent."""

    def __init__(self) -> None:
        self._counts = Counter[Spot]()
        self._generated: dict[str, str] = {}

    def add(self, data: Mapping[str, Any]) -> None:
        self._generated |= data["generated"]
        self._counts.update({Spot(*spot): count for *spot, count in data["counts"]})

    def coverage(self) -> Coverage:
        return Coverage(dict(self._counts), dict(self._generated))


class Coverage:
    """A file is given by its absolute path. A source that is in no file has a name of its own."""

    def __init__(self, counts: Mapping[Spot, int], generated: Mapping[str, str]) -> None:
        self._counts, self._generated = counts, generated

    @property
    def lines(self) -> dict[str, dict[int, int]]:
        """For each file and each line that has code: how many times a work-item began it."""
        found: dict[str, dict[int, int]] = {}
        for spot, count in sorted(self._counts.items()):
            if not spot.function and spot.way < 0:
                found.setdefault(spot.file, {})[spot.line] = count
        return found

    @property
    def branches(self) -> dict[str, dict[int, list[list[int]]]]:
        """For each file, line and branch: the count of each way. True comes before false."""
        found: dict[str, dict[int, list[list[int]]]] = {}
        for spot, count in sorted(self._counts.items()):
            if spot.way >= 0:
                branches = found.setdefault(spot.file, {}).setdefault(spot.line, [])
                branches += [[]] if spot.way == 0 else []
                branches[-1].append(count)
        return found

    @property
    def missed(self) -> list[tuple[str, int]]:
        """The files and lines that no work-item ran."""
        return [(file, n) for file, lines in self.lines.items() for n in lines if not lines[n]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an lcov tracefile. The sources that are in no file go in a folder beside it."""
        path = Path(path).absolute()
        folder = path.with_name(f"{path.stem}-sources")
        functions: dict[str, dict[tuple[int, str], int]] = {}
        for spot, count in sorted(self._counts.items()):
            if spot.function:
                functions.setdefault(spot.file, {})[spot.line, spot.function] = count
        records, branches = [], self.branches
        for file, lines in self.lines.items():
            if file in self._generated:
                folder.mkdir(exist_ok=True)
                (folder / file).write_text(self._generated[file], "utf-8", "replace")
            counts = lines, functions.get(file, {}), branches.get(file, {})
            records.append(record_of(str(folder / file), *counts))
        path.write_text("".join(records), "utf-8", "surrogateescape")

    def __str__(self) -> str:
        if not (rows := self._rows()):
            return "No kernel was built on aiocl. A program that uses the C API needs `aiocl run`."
        return "\n".join(table([("file", "lines", "branches", "missed"), *rows], "<>><"))

    def _repr_html_(self) -> str:
        return html_table("Kernel coverage", ("File", "Lines", "Branches", "Missed"), self._rows())

    def _rows(self) -> list[tuple[str, str, str, str]]:
        rows, branches = [], self.branches
        for file, lines in self.lines.items():
            ways = [n for line in branches.get(file, {}).values() for one in line for n in one]
            missed = [str(line) for line, count in lines.items() if not count]
            missed[_MOST_MISSED_SHOWN:] = ["..."] * (len(missed) > _MOST_MISSED_SHOWN)
            name = os.path.relpath(file) if Path(file).is_relative_to(Path.cwd()) else file
            shares = (f"{sum(map(bool, all_))} of {len(all_)}" for all_ in (lines.values(), ways))
            rows.append((printable(name), next(shares), next(shares), ", ".join(missed)))
        return rows


class Counting(LaunchTool[Inspection]):
    """It passes its counts to `send` soon, since a process may end without warning."""

    def __init__(
        self, view: ContextView, files: SourceFiles, send: Callable[[dict[str, Any]], None]
    ) -> None:
        super().__init__(view, files, Tapping(Taps.LINES | Taps.BRANCHES, None))
        self._send, self._reports = send, 0
        self._unsent = Counter[Spot]()
        self._reached: set[Spot] = set()
        self._spots = WeakTable[Artifact, dict[str, list[list[Spot]]]]()

    def program_built(self, artifact: Artifact) -> None:
        program, spots, generated = InterpretedProgram.of(artifact), set(), {}
        for file, line, function, branch, ways in program.coverable:
            place = self._files.locate(program, file, line)
            if not place.text.lines:  # It is from a binary, whose source is not on this machine.
                continue
            if place.text.is_generated and place.text.path not in generated:
                generated[place.text.path] = "\n".join([*place.text.lines, ""])
            spots |= {Spot(*place.key, "", branch, way) for way in range(ways)}
            spots |= set() if ways else {Spot(*place.key), Spot(*place.key, function)}
        self._send({"generated": generated, "counts": [(*spot, 0) for spot in spots]})

    def begin(self, command: Command, number: int, probes: Probes) -> Inspection | None:
        if inspection := self.inspection(command, probes):
            probes.listener = inspection
            inspection.count()
        return inspection

    def end(self, command: Command, kept: Inspection) -> None:
        kernels = self._spots.setdefault(command.operation.artifact, {})
        if command.name not in kernels:
            kernels[command.name] = _spots_of(kept)
        for spots, count in zip(kernels[command.name], kept.counts(), strict=True):
            for spot in spots if count else ():
                self._unsent[spot] += count
        if self._reports < _PROMPT_REPORTS or not self._reached.issuperset(self._unsent):
            self.flush()

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, Counter()
        self._reached.update(unsent)
        self._reports += 1
        self._send({"generated": {}, "counts": [(*spot, n) for spot, n in unsent.items()]})


def _spots_of(inspection: Inspection) -> list[list[Spot]]:
    """What each point counts for."""
    found = []
    for point in inspection.points:
        frame = inspection.code.frames[point.frame]
        place = inspection.locate(frame)
        spots = {
            Tap.STEP: [Spot(*place.key)],
            Tap.CALL: [Spot(*place.key), Spot(*place.key, frame.function)],
            Tap.ARM: [Spot(*place.key, "", point.branch, point.way)],
        }
        found.append(spots.get(Tap(point.kind), []) if place.text.lines else [])
    return found
