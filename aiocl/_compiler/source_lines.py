"""Finds the text of a line by the file and number that Clang gives it, which `#line` can change."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from aiocl._compiler.unit import OWN_TEXT, Unit

# Strings and comments are matched only so that a directive inside one is passed over.
_DIRECTIVE = re.compile(
    r'^\ufeff?[ \t]*#[ \t]*(?:line[ \t]+)?(\d{1,10})(?:[ \t]+"(.*?)")?.*\n'
    r'|"(?:\\.|[^"\\\n])*+"?|//.*|/\*(?s:.*?)(?:\*/|\Z)',
    re.MULTILINE,
)


class _Stretch(NamedTuple):
    """The lines between two directives, and the number of the first."""

    first: int
    lines: list[str]
    may_be_in_function: bool
    text: str
    """The whole text that it is a part of, in which its first line has the number `start`."""
    start: int

    def may_hold(self, function: str, line: int) -> bool:
        header = re.compile(rf"(?<![\w$]){re.escape(function)}\s*\(")
        return self.may_be_in_function or any(
            map(header.search, self.lines[: line - self.first + 1])
        )


class SourceLines:
    def __init__(self, units: Sequence[Unit]) -> None:
        self._units = units
        self._files: dict[str, list[_Stretch]] = {}

    def find(self, file: str, line: int, function: str = "") -> str | None:
        """None if the text is unknown, or if different lines of `function` may have that place."""
        found = self._candidates(file, line)
        if len(found) > 1 and function:
            found = [(text, one) for text, one in found if one.may_hold(function, line)] or found
        texts = {text for text, _ in found}
        return texts.pop() if len(texts) == 1 else None

    def origin(self, file: str, line: int) -> tuple[str, int] | None:
        found = self._candidates(file, line)
        return next(((one.text, one.start + line - one.first) for _, one in found), None)

    def _candidates(self, file: str, line: int) -> list[tuple[str, _Stretch]]:
        if file not in self._files:
            self._files[file] = self._read(file)
        return [
            (text, one)
            for one in self._files[file]
            if 0 <= line - one.first < len(one.lines)
            and (text := one.lines[line - one.first].strip())
        ]

    def _read(self, file: str) -> list[_Stretch]:
        if any(unit.texts is None and file in unit.files for unit in self._units):
            return []
        return [
            stretch
            for unit in self._units
            for name, text in (unit.texts or {}).items()
            for stretch in _stretches(file, unit.name if name == OWN_TEXT else name, text)
        ]


def _stretches(wanted: str, file: str, text: str) -> Iterator[_Stretch]:
    """The parts of the text of `file` that count as lines of `wanted`."""
    text = re.sub(r"\r\n?", "\n", text)  # Clang takes a carriage return alone for a line's end too.
    start, first, depth, true_line = 0, 1, 0, 1
    directives = (match for match in _DIRECTIVE.finditer(text) if match[1])
    for directive in (*directives, None):
        part = text[start : directive.start() if directive else None]
        if file == wanted:
            yield _Stretch(first, part.split("\n"), depth != 0, text, true_line)
        depth += part.count("{") - part.count("}")
        true_line += part.count("\n") + 1
        if directive:
            start, first = directive.end(), int(directive[1])
            file = file if directive[2] is None else directive[2].replace("\\\\", "\\")
