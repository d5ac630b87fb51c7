"""Names the sources that come as text, and so have no file name for messages to give."""

import copy
import dataclasses
import hashlib
import itertools
import os
from collections import ChainMap
from pathlib import Path

from aiocl._compiler import Source
from aiocl._model import Stage, invalid


def source_folder(folder: str | os.PathLike[str] | None) -> Path | None:
    """Make the folder for `save_sources`, so that a bad one is refused before any work."""
    if folder is None:
        return None
    if not isinstance(folder, str | os.PathLike):
        raise invalid(f"save_sources must be a folder, not {folder!r}")
    try:
        Path(folder).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise invalid(f"cannot save sources in {os.fspath(folder)}: {error.strerror}") from error
    return Path(folder).absolute()


class SourceNames:
    """Those of a context, or of one scope. A service would otherwise remember every request's."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        """Where to save each text. It is then named after its file."""
        self._numbers: ChainMap[int, int] = ChainMap()
        self._unused = itertools.count(1)

    def for_scope(self) -> "SourceNames":
        inner = copy.copy(self)
        inner._numbers = self._numbers.new_child()
        return inner

    def named(self, source: Source, stage: Stage) -> Source:
        if source.directory is not None:
            return source
        if self.folder is not None:
            return dataclasses.replace(source, name=_save(source.data, self.folder))
        if stage is not Stage.COMPILE:
            return source
        # Texts that may be linked together need different names.
        if (key := hash(source.data)) not in self._numbers:
            self._numbers[key] = next(self._unused)
        number = self._numbers[key]
        return source if number == 1 else dataclasses.replace(source, name=f"<source {number}>")


def _save(data: bytes, folder: Path) -> str:
    # The name follows from the text, so processes that share the folder agree on it.
    path = folder / f"source-{hashlib.sha256(data).hexdigest()[:12]}.cl"
    try:
        path.write_bytes(data)
    except OSError as error:
        raise invalid(f"cannot save a source as {path}: {error.strerror}") from error
    return path.name
