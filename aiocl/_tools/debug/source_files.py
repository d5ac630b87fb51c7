"""Finds the file that a line of a program came from, though OpenCL is only ever given a text.

A program mostly reads a `.cl` file, and perhaps puts some lines before it. So a text is compared
with the files in the current folder and beside the program, and below those.
"""

import contextlib
import hashlib
import os
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from aiocl._devices.interpreter import InterpretedProgram
from aiocl._model import Limits, cached_property, printable

_SUFFIXES = (".cl", ".clc", ".clh", ".ocl", ".opencl")
_MOST_ENTRIES = 20_000  # that are looked at below one folder
_SKIPPED = ("site-packages", "node_modules", "__pycache__")
_BUILD_FOLDER = re.compile(r"/(?:[^/]*build[^/]*|bin|dist|install|out|target)/", re.IGNORECASE)
_SHORTEST = 16  # A file of fewer characters could be in any text.
_LONGEST_QUOTE = 100


class Text(NamedTuple):
    path: str
    """Absolute for a file. For a text that is in no file, it is a name that follows from it."""
    lines: list[str]

    @property
    def is_generated(self) -> bool:
        return not os.path.isabs(self.path)


class Located(NamedTuple):
    file: str
    line: int
    """These two are what to show the user."""
    text: Text
    number: int
    """The line's number in `text`, which has no lines if it is not known."""

    def __str__(self) -> str:
        return f"{printable(self.file)}:{self.line}"

    @property
    def key(self) -> tuple[str, int]:
        return self.text.path, self.number

    @property
    def quote(self) -> str:
        words = " ".join("".join(self.text.lines[self.number - 1 : self.number]).split())
        return words if len(words) <= _LONGEST_QUOTE else f"{words[:_LONGEST_QUOTE]}..."


def _plain(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\ufeff", "").rstrip("\0 \t\n")


def _read(path: str) -> str:
    with contextlib.suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= Limits().source_bytes:
            return _plain(Path(path).read_bytes().decode(errors="replace"))
    return ""


def _kernel_files(root: str) -> Iterator[str]:
    """The nearest come first."""
    folders, budget = deque([root]), _MOST_ENTRIES
    while folders and budget > 0:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as found:
            entries = sorted(found, key=lambda entry: entry.name)
            budget -= len(entries)
            for entry in entries:
                if entry.name.lower().endswith(_SUFFIXES):
                    yield entry.path
                elif entry.is_dir(follow_symlinks=False) and entry.name[0] != ".":
                    folders += [entry.path] * (entry.name not in _SKIPPED)


class SourceFiles:
    def __init__(self) -> None:
        self._folder = os.getcwd()
        self._named: dict[str, Text] = {}
        self._layouts: dict[str, tuple[Text, list[tuple[int, Text]]]] = {}

    def locate(self, program: InterpretedProgram, file: str, line: int) -> Located:
        """`file` and `line` are as the compiler has them."""
        if (path := os.path.abspath(file)) not in self._named:
            self._named[path] = Text(path, content.split("\n") if (content := _read(path)) else [])
        named, origin = self._named[path], program.origin_of(file, line)
        as_named = Located(file, line, named, line)
        if origin is None:
            return (
                as_named if 0 < line <= len(named.lines) else as_named._replace(text=Text(file, []))
            )
        whole, parts = self._layout(origin[0])
        generated = Located(file, line, whole, origin[1])
        if named.lines and as_named.quote == generated.quote:
            return as_named
        for before, part in parts:
            if 0 < (number := origin[1] - before) <= len(part.lines):
                is_below = Path(part.path).is_relative_to(self._folder)
                name = os.path.relpath(part.path, self._folder) if is_below else part.path
                return Located(name, number, part, number)
        return generated

    def _layout(self, text: str) -> tuple[Text, list[tuple[int, Text]]]:
        """The text itself, and each file that is in it, with the number of lines before that."""
        if text not in self._layouts:
            plain, parts = f"\n{_plain(text)}\n", []
            for path, content in self._candidates:
                if (at := plain.find(f"\n{content}")) >= 0:
                    parts.append((plain.count("\n", 0, at), Text(path, content.split("\n"))))
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()
            self._layouts[text] = Text(f"source-{digest[:12]}.cl", plain[1:-1].split("\n")), parts
        return self._layouts[text]

    @cached_property
    def _candidates(self) -> list[tuple[str, str]]:
        """Files with their contents. The longest come first, since one may hold another's text."""
        words = map(os.fsdecode, Path("/proc/self/cmdline").read_bytes().split(b"\0"))
        named = [os.path.abspath(word) for word in words if os.path.isfile(word)]
        roots = dict.fromkeys([self._folder, os.getcwd(), *map(os.path.dirname, named)])
        files = {path: _read(path) for root in roots for path in _kernel_files(root)}

        def rank(path: str) -> tuple[int, bool, bool]:
            is_a_copy = _BUILD_FOLDER.search(path.removeprefix(self._folder)) is not None
            return -len(files[path]), path not in named, is_a_copy

        return [
            (path, files[path]) for path in sorted(files, key=rank) if len(files[path]) >= _SHORTEST
        ]
