"""Threads for short pieces of work that may block."""

from collections.abc import Callable

from outcome import Outcome
from trio.lowlevel import start_thread_soon


def on_spare_thread(work: Callable[[], object], name: str) -> None:
    """Run `work` on a thread from trio's cache. It needs no event loop, and suits any thread."""
    start_thread_soon(work, _raise_any_error, name)


def _raise_any_error(result: Outcome[object]) -> None:
    result.unwrap()  # Trio prints what this raises.
