"""Threads for short pieces of work that may block."""

from collections.abc import Callable

from outcome import Outcome
from trio.lowlevel import start_thread_soon

from aiocl._model import Error, ErrorCode
from aiocl._scheduler.engine.exiting import is_alone, is_exiting


def on_spare_thread(work: Callable[[], object], name: str) -> None:
    """Run `work` on a thread from trio's cache. It needs no event loop, and suits any thread.

    If Python is exiting and has no thread to give, this one runs `work`, so do not hold the lock.
    """
    try:
        if not is_alone():
            start_thread_soon(work, _raise_any_error, name)
            return
    except RuntimeError as cause:
        if not is_exiting():
            raise Error(f"no thread for {name}: {cause}", ErrorCode.OUT_OF_HOST_MEMORY) from cause
    work()


def _raise_any_error(result: Outcome[object]) -> None:
    result.unwrap()  # Trio prints what this raises.
