"""Keeps contexts working for the exit handlers and finalisers of a Python program that is ending.

Once its exit handlers have run, Python ends every other thread as soon as that asks for the GIL,
wherever it is. From then on the main thread does everything itself. The pool's workers go on, since
they never take the GIL.
"""

import atexit
import threading
from collections.abc import Callable

from aiocl._core.signals import uninterrupted
from aiocl._scheduler.engine.lock import keep_lock

_last_actions: list[Callable[[], None]] = []
_is_alone = False


def at_last_exit(action: Callable[[], None]) -> None:
    """Call `action` after all the program's `atexit` functions, while other threads still run."""
    _last_actions.append(action)


def is_exiting() -> bool:
    """Whether this is the main thread, after the program's end. Threads may no longer start."""
    main = threading.main_thread()
    return _is_alone or (threading.get_ident() == main.ident and not main.is_alive())


def is_alone() -> bool:
    """Whether other threads can no longer change any context."""
    return _is_alone


class _AfterExitHandlers:
    """It is the argument of an `atexit` function. Those are dropped when all of them have run."""

    @uninterrupted
    def __del__(self) -> None:
        global _is_alone
        if not is_exiting():  # A child of `multiprocessing` drops them as it starts.
            return
        try:
            for action in _last_actions:
                action()
        finally:
            keep_lock()  # Otherwise a thread could be ended in the middle of a transaction.
            _is_alone = True


atexit.register(id, _AfterExitHandlers())
