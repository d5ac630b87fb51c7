"""Where the prompt's commands come from, and where its output goes."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import Iterable
from typing import Protocol

from aiocl._model import html_table, printable

PROMPT = "(aiocl) "


class Console(Protocol):
    def read(self) -> str | None:
        """The next command, or None at the end of the input."""

    def write(self, text: str) -> None: ...


@dataclasses.dataclass
class Exchange:
    command: str
    """The first has none: its output says where the program first stopped."""
    output: str = ""

    def __str__(self) -> str:
        return ((self.command and f"{PROMPT}{self.command}\n") + self.output).rstrip("\n")

    def _repr_html_(self) -> str:
        lines = ([line] for line in self.output.splitlines())
        return html_table(self.command and PROMPT + self.command, (), lines)


class Script:
    def __init__(self, commands: Iterable[str]) -> None:
        self._commands = iter(commands)

    def read(self) -> str | None:
        return next(self._commands, None)

    def write(self, text: str) -> None:
        """The session's transcript has it."""


class Terminal:
    """Reads standard input. It writes to standard error, to leave the program's output alone."""

    def read(self) -> str | None:
        if "ipykernel" in sys.modules or (os.isatty(0) and os.isatty(1)):
            return self._read_with_editing()
        self.write(PROMPT)
        line = bytearray()
        # One byte at a time, since what follows the line may be meant for the program.
        with contextlib.suppress(OSError):
            while not line.endswith(b"\n") and (byte := os.read(0, 1)):
                line += byte
        text = line.decode("utf-8-sig", "replace").strip()
        if not (line and os.isatty(0)):
            self.write(f"{printable(text)}\n")
        return text if line else None

    def _read_with_editing(self) -> str | None:
        with contextlib.suppress(ImportError):  # Python can be built without it.
            import readline  # noqa: F401 (this gives `input` a history, and keys for editing)
        try:
            return input(PROMPT)
        except (EOFError, OSError):
            self.write("\n")
            return None

    def write(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            print(text, end="", file=sys.stderr, flush=True)
