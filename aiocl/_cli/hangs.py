"""Notices, inside a program, that its OpenCL work has stopped, and says what that waits for."""

import sys
import textwrap
import threading
import time
import traceback
from collections.abc import Callable
from typing import NamedTuple

from aiocl._model import format_site, site_of_frames, stack_of
from aiocl._run import HostProcess
from aiocl._scheduler import Call, Command, CommandKind, Observer
from aiocl._tools import ContextView, StallTimer

_STALL_SECONDS = 0.25
_MAX_THREADS_SHOWN = 5
_OWN_WAIT = "the program is in no OpenCL wait, so it is busy or waits on something of its own"
_MOVING = "commands or callbacks were still ending; if the program is only slow, raise --timeout"


def unfinished_work(process: HostProcess) -> str:
    """What waits on what in every context, or "" if nothing does."""
    return textwrap.indent("\n".join(_unfinished_in(process.open_contexts())), "  ")


def _unfinished_in(views: list[ContextView]) -> list[str]:
    def lines_of(view: ContextView) -> list[str]:
        return [*view.explain_calls(), *view.explain("the context").splitlines()]

    return [line for view in views for line in view.locked(lines_of, view)]


class Stall(NamedTuple):
    work: str
    """What waits on what."""
    threads: str
    """Where Python's threads are."""
    is_idle_wait: bool
    """Whether the program is in a wait that nothing but the program itself could end."""


def describe_stall(process: HostProcess, seconds: float) -> Stall:
    """`seconds` may be few, as a program can keep its device busy while it waits for a callback."""
    views = process.open_contexts()
    lines = _unfinished_in(views)
    is_idle, waits = all(view.is_idle() for view in views), any(view.waits() for view in views)
    if seconds < _STALL_SECONDS:
        lines.insert(0, _MOVING)
    elif is_idle and not waits:
        lines.insert(0, _OWN_WAIT)
    threads = _thread_places()[:_MAX_THREADS_SHOWN]
    return Stall("\n".join(lines), "\n".join(threads), is_idle and waits)


class StallWatcher(Observer):
    """Keeps telling `on_look` how many seconds ago a command or a callback last ended."""

    sees_every_step = False

    def __init__(self, on_look: Callable[[float], None]) -> None:
        self._on_look = on_look
        self._steps = self._steps_at_last_look = 0
        self._moved_at = time.monotonic()
        self._timer = StallTimer(_STALL_SECONDS, lambda: "always", self._look)

    def watch(self, view: ContextView) -> None:
        self._steps += 1
        view.observe(self)
        self._timer.start()

    def command_ended(self, command: Command) -> None:
        self._steps += 1

    def call_finished(self, call: Call, error: BaseException | None) -> None:
        self._steps += 1

    def _look(self) -> None:
        if (steps := self._steps) != self._steps_at_last_look:
            self._steps_at_last_look, self._moved_at = steps, time.monotonic()
        self._on_look(time.monotonic() - self._moved_at)


def _thread_places() -> list[str]:
    """Where each thread is in the user's Python code. A C program has none."""
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    places = []
    for thread, innermost in sys._current_frames().items():
        frames = traceback.walk_stack(innermost)
        stack = stack_of(site_of_frames((f.f_code.co_filename, line) for f, line in frames))
        if len(stack) > stack.library_frames:
            places.append(
                f"the thread `{names.get(thread, thread)}` is at {format_site(stack.site)}"
            )
    return sorted(places)


class HangTimer(Observer):
    """Gives `on_hang` the unfinished work, once no command has ended anywhere for `seconds`."""

    sees_every_step = False

    def __init__(
        self, process: HostProcess, seconds: float, on_hang: Callable[[str], None]
    ) -> None:
        self._process = process
        self._on_hang = on_hang
        self._restarts = self._restarts_at_last_look = 0
        self._timer = StallTimer(seconds, self._progress, self._stalled)

    def watch(self, view: ContextView) -> None:
        view.observe(self)
        self._timer.start()

    def command_ended(self, command: Command) -> None:
        self._restarts += 1

    def _progress(self) -> int | None:
        self._restarts_at_last_look = self._restarts
        views = [] if self._process.is_exiting else self._process.open_contexts()
        return self._restarts if any(map(_has_work, views)) else None

    def _stalled(self) -> None:
        work = unfinished_work(self._process)
        # A build has a time limit of its own.
        is_building = any(map(_is_building, self._process.open_contexts()))
        if work and not is_building and self._restarts == self._restarts_at_last_look:
            self._on_hang(work)
        self._restarts += 1


def _has_work(view: ContextView) -> bool:
    if view.waits() or view.running_calls() or view.withholds_a_callback():
        return True
    return any(command.kind is not CommandKind.USER_EVENT for command in view.pending())


def _is_building(view: ContextView) -> bool:
    return any(command.kind is CommandKind.BUILD and not command.done for command in view.pending())
