"""Says what a program's work was waiting for, on Ctrl-C or after `--hang-after`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiocl._run import Tool, Unreleased, fail, report, say

if TYPE_CHECKING:
    from aiocl._cli.hangs import HangTimer
    from aiocl._tools import ContextView

HANG = "hang"
_HUNG_STATUS = 124  # The `timeout` command exits with this too.


class ExplainHangs(Tool):
    _timer: HangTimer | None = None

    def context_opened(self, view: ContextView) -> None:
        # This must not wait until the exit. Loading the module evaluates code for a named tuple,
        # after which Python forgets a Ctrl-C, and exits with 1 instead of dying of the signal.
        from aiocl._cli.hangs import HangTimer

        if (seconds := self.options.get("seconds")) is not None:
            self._timer = self._timer or HangTimer(self.process, seconds, self._hung)
            self._timer.watch(view)

    def interrupted(self) -> None:
        if not self.process.open_contexts():
            return
        from aiocl._cli.hangs import unfinished_work

        if work := unfinished_work(self.process):
            say(message := f"interrupted while OpenCL work was unfinished:\n{work}")
            report(HANG, message)

    def process_exiting(self, unreleased: Sequence[Unreleased]) -> None:
        # If Ctrl-C ended a Python program outside an OpenCL wait, this is our first news of it.
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self.interrupted()

    def _hung(self, work: str) -> None:
        fail(message := f"no command has ended for {self.options['seconds']:g} s:\n{work}")
        report(HANG, message)
        self.process.abort(_HUNG_STATUS)
