"""Runs one program many times, with a time limit, as any of the runs may hang."""

import argparse
import math
import signal
import time

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._cli.wait_reports import Patience, run_reporting_waits, stalled_work

FIRST_SECONDS = 60.0
SLOWDOWN = 5
SPARE_SECONDS = 10.0
SPARE_STALL_SECONDS = 2.0


def add_timeout_argument(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--timeout",
        type=_seconds,
        metavar="SECONDS",
        help=f"when a run counts as hung (default: {FIRST_SECONDS:g} for the first, then"
        f" {SLOWDOWN} times what that took, plus {SPARE_SECONDS:g})",
    )


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")


def other_options(arguments: argparse.Namespace, *dropped: str) -> list[str]:
    """The options as they were typed, except `dropped`, for a command line that repeats a run."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument(*dropped, nargs="?")
    typed = arguments.words[1 : -len(arguments.command)]
    return [word for word in parser.parse_known_args(typed)[1] if word != "--"]


class Repeater:
    """Runs invocations and captures their output. The first run's time sets the later limit.

    Without a `timeout`, a run that stands still for longer than the whole first one took may end
    sooner: if an earlier run hung in the same way or, with `ends_idle_waits`, if it waits on a
    context in which nothing is running.
    """

    def __init__(self, timeout: float | None, ends_idle_waits: bool = False) -> None:
        self._timeout = timeout
        self._ends_idle_waits = ends_idle_waits
        self._first_seconds: float | None = None
        self._later_limit = FIRST_SECONDS
        self._known_hangs: list[str] = []

    def run(self, invocation: Invocation) -> Outcome:
        began, limit = time.monotonic(), self._timeout or self._later_limit
        outcome = run_reporting_waits(invocation, True, limit, self._patience())
        if outcome.interrupted:
            raise KeyboardInterrupt
        if self._first_seconds is None:
            self._first_seconds = time.monotonic() - began
            usual = FIRST_SECONDS if outcome.timed_out else SLOWDOWN * self._first_seconds
            self._later_limit = usual + SPARE_SECONDS
        if outcome.timed_out:
            self._known_hangs = list({*self._known_hangs, *stalled_work(outcome)})
        return outcome

    def _patience(self) -> Patience:
        if self._timeout is not None or self._first_seconds is None:
            return Patience()
        seconds = self._first_seconds + SPARE_STALL_SECONDS
        return Patience(seconds, self._known_hangs, self._ends_idle_waits)


def ending(outcome: Outcome) -> str:
    """How a run ended, in a few words."""
    if outcome.timed_out:
        return "hung"
    if outcome.returncode < 0:
        return f"killed ({signal.strsignal(-outcome.returncode)})"
    if outcome.status and not outcome.returncode:
        return "exit 0, with a fault or finding"
    return f"exit {outcome.returncode}"
