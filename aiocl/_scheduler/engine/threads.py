"""Spare threads, for pieces of work that may block.

Trio has a cache of threads just like this one. It is not used, because loading trio would add half
to the start-up time of a program that has no other need for it.
"""

import os
import threading
from collections.abc import Callable
from queue import Empty, SimpleQueue

from aiocl._model import Error, ErrorCode
from aiocl._scheduler.engine.exiting import is_alone, is_exiting

SPARE_THREAD = "aiocl spare"
"""The name of an idle thread. One that has work is named after that."""
_IDLE_SECONDS = 10.0

_Inbox = SimpleQueue[tuple[Callable[[], object], str]]

# Whoever removes a thread's inbox from here decides whether it gets more work or ends.
_idle: dict[_Inbox, bool] = {}
os.register_at_fork(after_in_child=_idle.clear)


def on_spare_thread(work: Callable[[], object], name: str) -> None:
    """Run `work` on another thread. This needs no event loop, and suits any thread.

    If Python is exiting and has no thread to give, this one runs `work`, so do not hold the lock.
    """
    try:
        if not is_alone():
            give_to_thread(work, name)
            return
    except RuntimeError as cause:
        if not is_exiting():
            raise Error(f"no thread for {name}: {cause}", ErrorCode.OUT_OF_HOST_MEMORY) from cause
    work()


def give_to_thread(work: Callable[[], object], name: str) -> None:
    """Have an idle or a new thread run `work`. It raises RuntimeError if there can be none."""
    try:
        inbox, _ = _idle.popitem()  # Taking the newest lets the others reach their time and end.
    except KeyError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=(inbox,), name=name, daemon=True).start()
    inbox.put((work, name))


def _serve(inbox: _Inbox) -> None:
    thread = threading.current_thread()
    while True:
        try:
            work, thread.name = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            if _idle.pop(inbox, False):
                return
        else:
            work()
            del work  # An idle thread must not keep a context alive.
            thread.name = SPARE_THREAD
            _idle[inbox] = True
