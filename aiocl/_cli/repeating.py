"""Runs one program many times, with a time limit, as any of the runs may hang."""

import argparse
import math
import signal
import time

from aiocl._cli.invocation import Invocation, Outcome

FIRST_SECONDS = 60.0
SLOWDOWN = 5
SPARE_SECONDS = 10.0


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
    """Runs invocations and captures their output. The first run's time sets the later limit."""

    def __init__(self, timeout: float | None) -> None:
        self.first_seconds: float | None = None
        self._timeout = timeout

    def run(self, invocation: Invocation) -> Outcome:
        began = time.monotonic()
        outcome = invocation.run(capture=True, timeout=self._timeout or FIRST_SECONDS)
        if outcome.interrupted:
            raise KeyboardInterrupt
        if self.first_seconds is None:
            self.first_seconds = time.monotonic() - began
            usual = FIRST_SECONDS if outcome.timed_out else SLOWDOWN * self.first_seconds
            self._timeout = self._timeout or usual + SPARE_SECONDS
        return outcome


def ending(outcome: Outcome) -> str:
    """How a run ended, in a few words."""
    if outcome.timed_out:
        return "hung"
    if outcome.returncode < 0:
        return f"killed ({signal.strsignal(-outcome.returncode)})"
    if outcome.status and not outcome.returncode:
        return "exit 0, with a fault or finding"
    return f"exit {outcome.returncode}"
