"""Notices, inside a program, that its OpenCL work has stopped, and says what that waits for."""

import textwrap
from collections.abc import Callable

from aiocl._run import HostProcess
from aiocl._scheduler import Command, CommandKind, Observer
from aiocl._tools import ContextView, StallTimer


def unfinished_work(process: HostProcess) -> str:
    """What waits on what in every context, or "" if nothing does."""
    texts = (view.locked(_unfinished_in, view) for view in process.open_contexts())
    return textwrap.indent("\n".join(filter(None, texts)), "  ")


def _unfinished_in(view: ContextView) -> str:
    return "\n".join([*view.explain_calls(), *view.explain("the context").splitlines()])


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
