"""Tells of the bugs in a launch that runs for long, since they may be why it never ends."""

from collections.abc import Callable

from aiocl._model import Finding
from aiocl._tools import ContextView, StallTimer
from aiocl._tools.checks import Checker

_SECONDS = 1.0


class LongLaunches:
    def __init__(self) -> None:
        self._watched: dict[ContextView, tuple[Checker, Callable[[Finding], None]]] = {}
        self._looks = 0
        self._timer = StallTimer(_SECONDS, self._progress, self._look)

    def watch(self, view: ContextView, checker: Checker, tell: Callable[[Finding], None]) -> None:
        self._watched[view] = checker, tell
        self._timer.start()

    def forget(self, view: ContextView) -> None:
        self._watched.pop(view, None)

    def stop(self) -> None:
        self._timer.stop()

    def _progress(self) -> tuple[int, int] | None:
        checkers = [checker for checker, _ in list(self._watched.values())]
        running = [serial for checker in checkers for serial in checker.running_launches()]
        return (min(running), self._looks) if running else None

    def _look(self) -> None:
        self._looks += 1
        for view in list(self._watched):
            view.locked(self._tell, view)

    def _tell(self, view: ContextView) -> None:
        if view in self._watched:
            checker, tell = self._watched[view]
            for finding in checker.early_findings():
                tell(finding)
