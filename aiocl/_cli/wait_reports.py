"""How the command learns what waited on what, in a run that it had to end."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._run import Tool, report

if TYPE_CHECKING:
    from aiocl._cli.hangs import StallWatcher
    from aiocl._tools import ContextView

_STALL, _GAVE_UP = "stall", "gave up"
_SECONDS_BETWEEN_EXPLANATIONS = 0.5


class Patience(NamedTuple):
    """When a program may end itself as hung, before the command's time limit."""

    seconds: float = math.inf
    """For how long it must have stood still."""
    known_hangs: Collection[str] = ()
    """The stalls from which earlier runs never recovered."""
    ends_idle_waits: bool = False
    """Whether a wait on a context in which nothing is running is enough too."""


class ReportWaits(Tool):
    """Reports a stall while it lasts, since a program that is killed can say no more.

    An explanation holds the lock while it walks the graph and looks up source lines, which slows
    the program and disturbs the order of the run. So none is made until the run is in danger.
    """

    _watcher: StallWatcher | None = None
    _reported: tuple[str, str] = ("", "")
    _explained_at = 0.0

    def context_opened(self, view: ContextView) -> None:
        from aiocl._cli.hangs import StallWatcher

        self._watcher = self._watcher or StallWatcher(self._look)
        self._watcher.watch(view)

    def process_exited(self) -> None:
        if not self.process.open_contexts():
            self._report("", "")

    def _look(self, seconds: float) -> None:
        from aiocl._cli.hangs import describe_stall

        now, patience = time.monotonic(), Patience(*self.options["patience"])
        is_in_danger = seconds >= patience.seconds or now >= self.options["half_time"]
        if not self.process.open_contexts():
            self._report("", "")
            return
        if not is_in_danger or now - self._explained_at < _SECONDS_BETWEEN_EXPLANATIONS:
            return
        self._explained_at, stall = now, describe_stall(self.process, seconds)
        self._report(stall.work, stall.threads)
        is_hang = stall.work in patience.known_hangs or (
            stall.is_idle_wait and patience.ends_idle_waits
        )
        if is_hang and seconds >= patience.seconds:
            report(_GAVE_UP, None)
            os._exit(1)

    def _report(self, work: str, threads: str) -> None:
        if (work, threads) != self._reported:
            self._reported = work, threads
            report(_STALL, [os.getpid(), work, threads])


def run_reporting_waits(
    invocation: Invocation, capture: bool, timeout: float | None, patience: Patience
) -> Outcome:
    # All the processes of a machine have the same monotonic clock.
    half_time = time.monotonic() + (timeout or math.inf) / 2
    tools = {**invocation.tools, ReportWaits: {"patience": patience, "half_time": half_time}}
    outcome = invocation.with_tools(tools).run(capture, timeout)
    outcome.timed_out |= bool(outcome.reported(_GAVE_UP))
    return outcome


def stalled_work(outcome: Outcome) -> list[str]:
    """What was waiting as the run ended, for each of its processes."""
    return [work for work, _ in _last_stalls(outcome)]


def explain_hang(outcome: Outcome) -> str:
    """Indented lines on what waited on what, for a run that timed out."""
    lines = [
        line for stall in _last_stalls(outcome) for text in stall for line in text.splitlines()
    ]
    if not lines:
        lines = ["no OpenCL work was waiting; if the program is only slow, raise --timeout"]
    return "\n".join(f"  {line}" for line in lines)


def _last_stalls(outcome: Outcome) -> list[tuple[str, str]]:
    by_process = {process: (work, threads) for process, work, threads in outcome.reported(_STALL)}
    return [stall for stall in by_process.values() if stall[0]]
