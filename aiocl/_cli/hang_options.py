"""`aiocl run --hang-after`, and what `aiocl run` says on Ctrl-C."""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from aiocl._cli.invocation import Launch
from aiocl._icd.tools import Tool, fail, report, say
from aiocl._model import Error

if TYPE_CHECKING:
    from aiocl._cli.hangs import Watchdog
    from aiocl._host import Context
    from aiocl._icd.handles import Handle

HANG = "hang"


class ExplainHangs(Tool):
    _watchdog: Watchdog | None = None

    def context_opened(self, context: Context) -> None:
        if self.options["seconds"] is not None:
            from aiocl._cli.hangs import Watchdog

            self._watchdog = self._watchdog or Watchdog(self.options["seconds"], self._hung)
            self._watchdog.watch(context)

    def interrupted(self) -> None:
        from aiocl._cli.hangs import unfinished_work

        if work := unfinished_work():
            say(message := f"interrupted while OpenCL work was unfinished:\n{work}")
            report(HANG, message)

    def process_exiting(self, unreleased: Sequence[Handle]) -> None:
        # Ctrl-C found a Python program in something other than one of our waits.
        if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
            self.interrupted()

    def _hung(self, work: str) -> None:
        fail(message := f"no command has ended for {self.options['seconds']:g} s:\n{work}")
        report(HANG, message)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hang-after",
        type=float,
        metavar="SECONDS",
        help="if work is unfinished and none ends for this long, say why and end the program",
    )


def prepare(arguments: argparse.Namespace, launch: Launch) -> None:
    seconds = arguments.hang_after
    if seconds is not None and not 0 < seconds < math.inf:
        raise Error(f"--hang-after must be a positive number of seconds, not {seconds:g}")
    launch.tools[ExplainHangs] = {"seconds": seconds}
