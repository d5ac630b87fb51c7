"""Keeps the exceptions of signal handlers, such as Ctrl-C's, out of code that must not stop midway.

Python can run a handler between almost any two instructions of the main thread, and a handler may
raise anything. No `try` can make a change of several steps safe from that. So such a change is
marked `@uninterrupted`, and handlers wait until it is over.

Whatever can take long has to let them in again. The user's own code is called through a function
marked `@interruptible`, and a thread that sleeps calls `run_signal_handlers` when it wakes. Those
are then the only places where a handler's exception can come from, and a `finally` can rely on it.
"""

from aiocl._core.signals.holding import (
    interruptible,
    raise_later,
    run_signal_handlers,
    uninterrupted,
)

__all__ = ["interruptible", "raise_later", "run_signal_handlers", "uninterrupted"]
