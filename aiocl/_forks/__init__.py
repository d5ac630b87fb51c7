"""Makes a fork wait for the moments in which it would leave its child something broken.

The child of a fork has only the thread that forked. What another thread was in the middle of stays
that way for ever: a lock is never released, and a module is never finished. So a fork waits for
each `forks_held_back` block, and for every import that aiocl is making.

`import aiocl` loads this, so it uses only what Python has loaded already. In a C program, the ICD
has `fork` call the functions given to `os.register_at_fork` too.
"""

import _imp
import _thread
import contextlib
import os
import sys
import time
from types import FrameType

__all__ = ["forks_held_back"]

# An import could be waiting for the very thread that forks.
_MOST_SECONDS_FOR_IMPORTS = 10.0

_no_fork = _thread.RLock()


def forks_held_back() -> contextlib.AbstractContextManager[object]:
    """Only one thread is in such a block at a time, so keep it short."""
    # As Python ends, no other thread runs, and one may have been ended while it held the lock.
    return contextlib.nullcontext() if sys.is_finalizing() else _no_fork


def _imports_for_aiocl(frame: FrameType | None) -> bool:
    modules = set()
    while frame is not None:
        modules.add(str(frame.f_globals.get("__name__")))
        frame = frame.f_back
    is_importing = not modules.isdisjoint(("importlib._bootstrap", "_frozen_importlib"))
    return is_importing and any(name.partition(".")[0] == "aiocl" for name in modules)


def _another_thread_imports() -> bool:
    frames = sys._current_frames()
    del frames[_thread.get_ident()]
    return any(map(_imports_for_aiocl, frames.values()))


def _before_fork() -> None:
    if sys.is_finalizing():
        return
    _no_fork.acquire()
    deadline = time.monotonic() + _MOST_SECONDS_FOR_IMPORTS
    _imp.acquire_lock()  # No import can begin while this is held.
    while _another_thread_imports() and time.monotonic() < deadline:
        _let_imports_go_on()


def _let_imports_go_on() -> None:
    with contextlib.ExitStack() as retake:
        _imp.release_lock()
        retake.callback(_imp.acquire_lock)
        # `logging` may have taken its own lock for this fork. Importing trio needs that one too.
        with contextlib.suppress(KeyError, RuntimeError):
            lock = vars(sys.modules["logging"])["_lock"]
            lock.release()
            retake.callback(lock.acquire)
        time.sleep(0.001)


def _after_fork() -> None:
    for release in (_imp.release_lock, _no_fork.release):
        with contextlib.suppress(RuntimeError):  # This module may have been loaded during the fork.
            release()


def _after_fork_in_child() -> None:
    global _no_fork
    _after_fork()
    _no_fork = _thread.RLock()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork_in_child
)
