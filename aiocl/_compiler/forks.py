"""Keeps a build safe from a fork that another thread of the program makes meanwhile.

In a C program, the ICD has `fork` call the functions given to `os.register_at_fork` too.
"""

import atexit
import contextlib
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

_no_fork = threading.RLock()
_folders: set[str] = set()  # those that this process has made and not yet removed


def forks_held_back() -> contextlib.AbstractContextManager[object]:
    """For the moments when a pipe is open that the child of a fork would not know to close.

    The other end of such a pipe would wait for its closing for as long as that child lived.
    """
    # As Python ends, no other thread runs, and one may have been ended while it held the lock.
    return contextlib.nullcontext() if sys.is_finalizing() else _no_fork


def _allow_spawning() -> None:
    with contextlib.suppress(RuntimeError):  # This module may have been loaded during the fork.
        _no_fork.release()


def _renew_in_child() -> None:
    global _no_fork
    _no_fork = threading.RLock()
    _folders.clear()


os.register_at_fork(
    before=lambda: sys.is_finalizing() or _no_fork.acquire(),
    after_in_parent=_allow_spawning,
    after_in_child=_renew_in_child,
)


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """A folder that is removed after the block, or if this process exits first.

    A `TemporaryDirectory` would also be removed when the child of a fork exits.
    """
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
