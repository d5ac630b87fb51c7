"""The prompt's breakpoints, and the places at which one can be set."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from aiocl._devices.interpreter import InterpretedProgram
from aiocl._tools.debug.elements import NotFound
from aiocl._tools.debug.searches import some_of
from aiocl._tools.debug.source_files import Located, SourceFiles
from aiocl._tools.debug.stores import Item

if TYPE_CHECKING:
    from aiocl._tools.debug.expressions import Expression


@dataclass
class Breakpoint:
    number: int
    place: Located
    item: Item | None
    condition: Expression | None
    condition_text: str

    def __str__(self) -> str:
        item = f" for work-item {self.item}" if self.item else ""
        condition = f" if {self.condition_text}" if self.condition else ""
        return f"breakpoint {self.number} at {self.place}{item}{condition}"


def parse_item(text: str) -> Item:
    if not re.fullmatch(r"\(?\s*\d{1,19}([\s,]+\d{1,19}){0,2}\s*\)?", text):
        raise NotFound(f"give a work-item by its global id, such as 17 3, not {text!r}")
    x, y, z = (*map(int, re.findall(r"\d+", text)), 0, 0)[:3]
    return x, y, z


class Lines:
    """The lines that have code, in all the programs that have been built."""

    def __init__(self) -> None:
        self._files: dict[str, dict[int, Located]] = {}  # by `Text.path`
        self._functions: dict[str, dict[str, Located]] = {}  # by the name, and then the same
        self._as_compiled: dict[str, Located] = {}  # by what a fault's message calls it
        self.kernels: dict[str, None] = {}

    def add(self, program: InterpretedProgram, files: SourceFiles) -> None:
        self.kernels |= dict.fromkeys(program.kernels)
        for file, line, function, _, ways in program.coverable:
            place = files.locate(program, file, line)
            self._as_compiled[f"{file}:{line}"] = place
            if not ways:
                self._files.setdefault(place.text.path, {})[place.number] = place
            if function:
                self._functions.setdefault(function, {})[place.text.path] = place

    def find(self, text: str, here: Located) -> Located:
        """`text` is a function, a line, or a file and a line. Of several, `here` picks one."""
        file, _, line = text.rpartition(":")
        if not re.fullmatch(r"[0-9]{1,10}", line):
            if text not in self._functions:
                known = some_of(self._functions)
                raise NotFound(f"there is no function '{text}'; there are {known}")
            places = self._functions[text]
            return places.get(here.text.path) or list(places.values())[-1]
        own = self._files.get(here.text.path, {})
        for lines in (own, *reversed(list(self._files.values()))):
            named = [place for place in lines.values() if _is_in(place, file or here.file)]
            if later := [place for place in named if place.line >= int(line)]:
                return min(later, key=lambda place: place.line)
            if named:
                last = max(place.line for place in named)
                raise NotFound(f"{named[0].file} has no code after line {last}")
        if text in self._as_compiled:
            return self._as_compiled[text]
        known = some_of(
            place.file for lines in list(self._files.values()) for place in lines.values()
        )
        raise NotFound(f"no program has a file '{file}'; they have {known}")


def _is_in(place: Located, file: str) -> bool:
    parts = PurePath(file).parts
    endings = (PurePath(name).parts[-len(parts) :] for name in (place.file, place.text.path))
    return parts in endings or os.path.abspath(file) == place.text.path
