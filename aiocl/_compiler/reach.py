"""The files that a confined source may read: its headers, and what lies inside its `-I` folders.

A path counts as inside only if every step of it is, so a symbolic link that leads out is as if it
were not there. No answer depends on what exists outside.
"""

import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aiocl._compiler.clang import mebibytes
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.mentions import Mention

# The embedded headers are taken to lie in this folder, which is on no disk.
HEADERS = "/<aiocl>/embedded/headers"
MAX_FILES = 100_000


class File(NamedTuple):
    """A file that was found at `path`, in the folder that has that `rank` in the search order.

    `origin` is its name among the headers if it `is_embedded`, and otherwise its real path.
    """

    path: str
    rank: int
    origin: str
    is_embedded: bool

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.origin if self.is_embedded else self.path


def header_path(name: str) -> str:
    return os.path.normpath(os.path.join(HEADERS, name))


def too_large(limit: int) -> BuildFailure:
    return BuildFailure(
        f"error: the source and its headers exceed the size limit of {mebibytes(limit)}"
    )


class Reach:
    """Finds and reads files for one compile."""

    def __init__(
        self, headers: Mapping[str, bytes], directories: Sequence[str], limit: int
    ) -> None:
        """`limit` is the most bytes that may be read, in all."""
        self._headers = headers
        self._header_names = {header_path(name): name for name in headers}
        self._search_order = [HEADERS, *directories]
        self._bytes_left = self._limit = limit
        real = {os.path.abspath(one): os.path.realpath(one) for one in directories}
        self.folders = {path: path for path in real.values()} | real
        """The real path of each folder, by the absolute path that named it and by itself."""

    def find(self, mention: Mention, includer: File | None) -> Iterator[File]:
        """The files that a mention in `includer` can mean, in the order of a compiler's search."""
        if (name := mention.name) is None:
            return
        places = list(enumerate(self._search_order))
        if includer is not None and mention.keyword.endswith("_next"):
            places = places[includer.rank + 1 :]
        elif includer is not None and mention.operand.startswith('"'):
            places.insert(0, (includer.rank, os.path.dirname(includer.path)))
        for rank, directory in places:
            path = os.path.join(directory, name)
            absolute = os.path.abspath(path)
            if absolute in self._header_names:
                yield File(absolute, rank, self._header_names[absolute], is_embedded=True)
            elif (real := self._real_path(absolute)) is not None and os.path.isfile(real):
                yield File(path, rank, real, is_embedded=False)

    def read(self, file: File) -> bytes:
        if file.is_embedded:
            return self._headers[file.origin]
        try:
            with Path(file.origin).open("rb") as stream:
                data = stream.read(self._bytes_left + 1)
        except OSError as error:
            # The compiler may never come to this file, so it is the one to complain.
            return f"#error cannot read this file: {error.strerror}\n".encode()
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise too_large(self._limit)
        return data

    def every_file(self) -> Iterator[tuple[str, str]]:
        """The absolute path and the real path of each file in the folders."""
        for folder, real_folder in self.folders.items():
            pending: deque[tuple[str, tuple[str, ...]]] = deque([(folder, (real_folder,))])
            count = 0
            while pending:
                directory, trail = pending.popleft()
                for entry in _entries(trail[-1]):
                    if (count := count + 1) > MAX_FILES:
                        raise BuildFailure(
                            f"error: a macro makes the name of a file, so a -I folder may hold at "
                            f"most {MAX_FILES} files, and {folder!r} has more"
                        )
                    real = self._follow(entry.path) if entry.is_symlink() else entry.path
                    if real is None or real in trail:
                        continue
                    path = os.path.join(directory, entry.name)
                    if entry.is_dir():
                        pending.append((path, (*trail, real)))
                    elif entry.is_file():
                        yield path, real

    def _real_path(self, absolute: str) -> str | None:
        """Where a path leads, or None if it does not start and stay inside the folders."""
        # The innermost folder comes first, since the way to it may lead through a link.
        for folder in sorted(self.folders, key=len, reverse=True):
            if _is_inside(absolute, folder):
                real: str | None = self.folders[folder]
                for step in absolute.removeprefix(folder).split("/"):
                    real = real and self._follow(os.path.join(real, step))
                return real
        return None

    def _follow(self, path: str) -> str | None:
        try:
            real = os.path.realpath(path, strict=True)
        except OSError:
            return None
        return real if any(_is_inside(real, folder) for folder in self.folders.values()) else None


def _is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _entries(directory: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            yield from entries
    except OSError:
        return
