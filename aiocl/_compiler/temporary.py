"""Temporary folders that belong to one process, even if it forks."""

import atexit
import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from aiocl._forks import forks_held_back

_folders: set[str] = set()  # those that this process has made and not yet removed
os.register_at_fork(after_in_child=_folders.clear)


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """A folder that is removed after the block, or if this process exits first.

    A `TemporaryDirectory` would also be removed when the child of a fork exits.
    """
    with forks_held_back():  # `tempfile` takes a lock on its first use.
        folder = tempfile.mkdtemp(prefix="aiocl-")
    _folders.add(folder)
    try:
        yield Path(folder)
    finally:
        if folder in _folders:
            shutil.rmtree(folder, ignore_errors=True)
            _folders.discard(folder)


@atexit.register
def _remove_folders() -> None:
    for folder in list(_folders):
        shutil.rmtree(folder, ignore_errors=True)
