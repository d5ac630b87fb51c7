"""Finds the text of a line by the file and number that Clang gives it, which `#line` can change."""

import re
from collections.abc import Iterator, Sequence

from aiocl._compiler.unit import OWN_TEXT, Unit

_DIRECTIVE = re.compile(
    r'^\ufeff?[ \t]*#[ \t]*(?:line[ \t]+)?(\d{1,10})(?:[ \t]+"(.*?)")?.*\n', re.M
)


class SourceLines:
    def __init__(self, units: Sequence[Unit]) -> None:
        self._units = units
        self._files: dict[str, dict[int, str | None]] = {}

    def find(self, file: str, line: int) -> str | None:
        """None if the text is unknown, or if different lines have that place."""
        if file not in self._files:
            self._files[file] = self._read(file)
        return self._files[file].get(line)

    def _read(self, file: str) -> dict[int, str | None]:
        found: dict[int, str | None] = {}
        for unit in self._units:
            if unit.texts is None and file in unit.files:
                return {}
            for name, text in (unit.texts or {}).items():
                for number, line in _lines_of(file, unit.name if name == OWN_TEXT else name, text):
                    found[number] = line if found.get(number, line) == line else None
        return found


def _lines_of(wanted: str, file: str, text: str) -> Iterator[tuple[int, str]]:
    """The lines of the text of `file` that count as lines of `wanted`, but for the empty ones."""
    start, first = 0, 1
    for directive in (*_DIRECTIVE.finditer(text), None):
        stretch = text[start : directive.start() if directive else None] if file == wanted else ""
        lines = enumerate(map(str.strip, stretch.split("\n")), first)
        yield from ((number, line) for number, line in lines if line)
        if directive:
            start, first = directive.end(), int(directive[1])
            file = file if directive[2] is None else directive[2].replace("\\\\", "\\")
