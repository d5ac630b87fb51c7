"""Tells whether a thread or another context may yet wake a task of a trial.

While one may, the trial's clock must run at its real speed, and blocked tasks are no hang. A pool's
worker that waits for work is no such thread, however long it lives.
"""

import enum
import queue
import sys
import threading
import time
from collections.abc import Mapping
from types import FrameType

from aiocl._explore.thread_clock import seconds_if_asleep
from aiocl._scheduler import SPARE_THREAD, open_schedulers

THREAD_NAME = "aiocl to_thread"
_TRIOS_SPARE = "Trio thread"  # A thread of trio's cache has another name while it has a job.
# `ThreadCalls` knows which of its threads still run the scenario's functions, and each context
# knows whether the pump has work.
_NAMES_OF_THE_IDLE = (_TRIOS_SPARE, SPARE_THREAD, THREAD_NAME, "aiocl pump")
# Pools do not say which of their workers are idle. Those that are wait in these functions.
_WORKER_LOOPS = {
    ("concurrent.futures.thread", "_worker"),
    ("anyio._backends._asyncio", "run"),
}
_SETTLING_SECONDS = 0.0002


class Activity(enum.Enum):
    NONE = enum.auto()
    UNSETTLED = enum.auto()
    """Something has run since the last look. Take in its news, and then look again."""
    BUSY = enum.auto()


class Outside:
    """What was busy before the trial began is none of its business, and is left out."""

    def __init__(self) -> None:
        frames = sys._current_frames()
        self._unrelated: set[object] = {
            *(thread for thread in threading.enumerate() if not _is_idle(thread, frames)),
            *(thread for thread in threading.enumerate() if thread.name == THREAD_NAME),
            *(scheduler for scheduler in open_schedulers() if not scheduler.is_idle()),
        }
        self._at_last_look = {thread: _cpu_seconds(thread) for thread in self._threads()}

    def look(self) -> Activity:
        # The trial's own context is the deterministic one. Its work waits for the loop's clock.
        others = (one for one in open_schedulers() if not one.choices.deterministic)
        if any(not one.is_idle() for one in others if one not in self._unrelated):
            return Activity.BUSY
        threads = self._threads()
        frames = sys._current_frames() if threads else {}
        if not all(_is_idle(thread, frames) for thread in threads):
            return Activity.BUSY
        # A worker that has just been given work still looks idle, but it is awake or has run.
        before, self._at_last_look = self._at_last_look, {one: _cpu_seconds(one) for one in threads}
        if before == self._at_last_look and None not in before.values():
            return Activity.NONE
        time.sleep(_SETTLING_SECONDS)
        return Activity.UNSETTLED

    def _threads(self) -> list[threading.Thread]:
        return [thread for thread in threading.enumerate() if thread not in self._unrelated]


def has_other_threads() -> bool:
    """Whether the program has a thread of its own beside this one, busy or not."""
    others = set(threading.enumerate()) - {threading.current_thread()}
    return any(not thread.name.startswith(("aiocl ", _TRIOS_SPARE)) for thread in others)


def _is_idle(thread: threading.Thread, frames: Mapping[int, FrameType]) -> bool:
    if thread.name.startswith(_NAMES_OF_THE_IDLE):
        return True
    frame = frames.get(thread.ident or 0)
    while frame is not None and frame.f_code.co_filename in (threading.__file__, queue.__file__):
        frame = frame.f_back
    return (
        frame is not None
        and (frame.f_globals.get("__name__"), frame.f_code.co_name) in _WORKER_LOOPS
    )


def _cpu_seconds(thread: threading.Thread) -> float | None:
    return seconds_if_asleep(thread.native_id or 0)
