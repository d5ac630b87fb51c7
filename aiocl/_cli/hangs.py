"""Notices that a process's OpenCL work has stopped moving, and says what it waits for."""

import contextlib
import ctypes
import os
import sys
import textwrap
import threading
from collections.abc import Callable

from aiocl._host import Context, view_of
from aiocl._icd.sessions import PROCESS
from aiocl._model import format_site
from aiocl._scheduler import Command, CommandKind, Observer
from aiocl._tools import ContextView, StallTimer

STATUS = 124  # as timeout(1)
_LAST_WORDS = 5.0  # seconds that the tools get before the process ends regardless


def _views() -> list[ContextView]:
    return [session.view for session in list(PROCESS.sessions)]


def unfinished_work() -> str:
    """What waits on what in every context, or "" if nothing does."""
    texts = (view.locked(_unfinished_in, view) for view in _views())
    return textwrap.indent("\n".join(filter(None, texts)), "  ")


def _unfinished_in(view: ContextView) -> str:
    lines = view.explain("the context").splitlines()
    waiting = {wait.call for wait in view.waits()}
    lines += [
        f"the {call.kind} added at {format_site(call.site)} has not returned"
        for call in view.running_calls()
        if call not in waiting
    ]
    return "\n".join(lines)


class Watchdog(Observer):
    """Calls `hung` and ends the process once work has been unfinished, and still, for `seconds`."""

    sees_every_step = False

    def __init__(self, seconds: float, hung: Callable[[str], None]) -> None:
        self._hung = hung
        self._ended = self._ended_at_last_look = 0
        self._timer = StallTimer(seconds, self._progress, self._stalled)

    def watch(self, context: Context) -> None:
        view_of(context).observe(self)
        self._timer.start()

    def command_ended(self, command: Command) -> None:
        self._ended += 1

    def _progress(self) -> int | None:
        has_moved, self._ended_at_last_look = self._ended != self._ended_at_last_look, self._ended
        if has_moved or PROCESS.flags.stopped:
            return None
        views = _views()
        kinds = {command.kind for view in views for command in view.pending() if not command.done}
        is_waiting = any(view.waits() or view.running_calls() for view in views)
        # A build has its own time limit.
        can_hang = CommandKind.BUILD not in kinds and (is_waiting or CommandKind.QUEUED in kinds)
        return self._ended if can_hang else None

    def _stalled(self) -> None:
        if (work := unfinished_work()) and self._ended == self._ended_at_last_look:
            self._hung(work)
            _end_process()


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
