"""Notices that a process's OpenCL work has stopped moving, and says what it waits for."""

import contextlib
import ctypes
import os
import sys
import textwrap
import threading
import time
from collections.abc import Callable

from aiocl._host.context import Context
from aiocl._icd.sessions import PROCESS
from aiocl._model.enums import CommandType
from aiocl._model.site import format_site
from aiocl._scheduler.engine.hangs import explain
from aiocl._scheduler.engine.lock import transaction
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.observers import Instrument

STATUS = 124  # as timeout(1)
_LAST_WORDS = 5.0  # seconds that the tools get before the process ends regardless


def _schedulers() -> list[Scheduler]:
    return [session.context._scheduler for session in list(PROCESS.sessions)]


def unfinished_work() -> str:
    """What waits on what in every context, or "" if nothing does."""
    return textwrap.indent("\n".join(filter(None, map(_unfinished_in, _schedulers()))), "  ")


@transaction
def _unfinished_in(scheduler: Scheduler) -> str:
    lines = explain(scheduler, "the context").splitlines()
    waiting = {wait.call for wait in scheduler.waits}
    lines += [
        f"the {call.kind} added at {format_site(call.site)} has not returned"
        for call in scheduler.calls.running
        if call not in waiting
    ]
    return "\n".join(lines)


@transaction
def _is_building(scheduler: Scheduler) -> bool:
    return any(command.kind is None and not command.done for command in scheduler.graph.pending)


@transaction
def _has_work(scheduler: Scheduler) -> bool:
    commands = (c for c in scheduler.graph.pending if c.kind is not CommandType.USER)
    return bool(scheduler.waits or scheduler.calls.running or next(commands, None))


class Watchdog(Instrument):
    """Calls `hung` and ends the process once work has been unfinished, and still, for `seconds`."""

    sees_every_step = False

    def __init__(self, seconds: float, hung: Callable[[str], None]) -> None:
        self._seconds = seconds
        self._hung = hung
        self._moved = False
        self._thread: threading.Thread | None = None

    def watch(self, context: Context) -> None:
        context._scheduler.instruments.append(self)
        if self._thread is None or not self._thread.is_alive():  # it does not survive a fork
            self._thread = threading.Thread(target=self._run, name="aiocl watchdog", daemon=True)
            self._thread.start()

    def command_done(self, command: Command) -> None:
        self._moved = True

    def _run(self) -> None:
        since = time.monotonic()
        while not PROCESS.flags.stopped:
            time.sleep(min(self._seconds / 10, 0.25))
            moved, self._moved = self._moved, False
            if moved or not any(map(_has_work, _schedulers())):
                since = time.monotonic()
            elif time.monotonic() - since >= self._seconds:
                work = unfinished_work()
                if work and not self._moved and not any(map(_is_building, _schedulers())):
                    self._hung(work)
                    _end_process()
                since = time.monotonic()


def _end_process() -> None:
    threading.Timer(_LAST_WORDS, os._exit, [STATUS]).start()
    try:
        for tool in PROCESS.tools:
            tool.process_exiting(())
        for tool in PROCESS.tools:
            tool.process_exited()
        libc = ctypes.CDLL(None)
        libc.fflush(ctypes.c_void_p.in_dll(libc, "stdout"))
        with contextlib.suppress(AttributeError, OSError, ValueError):
            sys.stdout.flush()
    finally:
        os._exit(STATUS)
