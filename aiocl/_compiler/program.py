"""What goes into the compiler, and what comes out."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aiocl._compiler.unit import Unit
from aiocl._model import BinaryType, KernelSignature, cached_property

if TYPE_CHECKING:
    from aiocl._compiler.lowering import ProgramCode
    from aiocl._compiler.source_lines import SourceLines

UNNAMED = "<source>"


@dataclass(frozen=True)
class Source:
    """A program's bytes, its name in messages, and where its quoted includes are looked for.

    One that `is_confined` can read no file but those in its `Reach`.
    """

    data: bytes
    name: str = UNNAMED
    directory: str | None = None
    is_confined: bool = False

    @classmethod
    def of(cls, source: str | bytes | os.PathLike[str], limit: int) -> "Source":
        """Take text, bytes or a file, of which at most one byte past `limit` is read.

        Text and bytes may come from anyone, so they are confined.
        """
        if isinstance(source, str):
            return cls(source.encode(errors="surrogateescape"), is_confined=True)
        if not isinstance(source, os.PathLike):
            return cls(bytes(source), is_confined=True)
        path = Path(source)
        with path.open("rb") as file:
            return cls(file.read(limit + 1), str(path), str(path.parent))


@dataclass(frozen=True)
class Executable:
    """Kernels that are ready to run, in the order of their definitions."""

    kernels: Mapping[str, KernelSignature]
    code: "ProgramCode"
    local_bytes: Mapping[str, int]
    """What each kernel's variables count against the device's local memory."""
    tapped: "ProgramCode | None" = None
    """The same kernels in the form for debugging, if a tool has asked about one of them."""


@dataclass(frozen=True)
class Built:
    """The result of a compile, link, build or load. Immutable, so it can be shared.

    `executable` is None until a link or a build has made one, also for a loaded binary.
    """

    binary_type: BinaryType
    units: tuple[Unit, ...]
    log: str = ""
    executable: Executable | None = None

    @cached_property
    def binary(self) -> bytes:
        from aiocl._compiler.binary import write_binary  # late, to keep start-up quick

        return write_binary(self.binary_type, self.units)

    def source_line(self, file: str, line: int, function: str = "") -> str | None:
        """The text of a line that a fault names, or None if that is unknown or ambiguous."""
        return self._lines.find(file, line, function)

    def origin_of(self, file: str, line: int) -> tuple[str, int] | None:
        """The whole text that a line is in, and its number there, whatever `#line` calls it."""
        return self._lines.origin(file, line)

    @cached_property
    def _lines(self) -> "SourceLines":
        from aiocl._compiler.source_lines import SourceLines  # late, to keep start-up quick

        return SourceLines(self.units)


def load_binary(binary: bytes) -> Built:
    """Check and open a binary, or raise InvalidBinary. Runs no Clang."""
    from aiocl._compiler.binary import read_binary  # late, to keep start-up quick

    return Built(*read_binary(binary))
