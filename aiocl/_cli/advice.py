"""Explains why a program failed, if it found no device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aiocl._model import Error, ErrorCode
from aiocl._run import Tool, report, say

if TYPE_CHECKING:
    from aiocl._cli.invocation import Outcome
    from aiocl._tools import ContextView

_NO_DEVICE = "no device"


class ReportMissingDevice(Tool):
    """Reports any failed search for a device before the first context of a process."""

    _has_opened = False

    def context_opened(self, view: ContextView) -> None:
        self._has_opened = True

    def call_refused(self, function: str, error: Error) -> None:
        if error.code == ErrorCode.DEVICE_NOT_FOUND and not self._has_opened:
            report(_NO_DEVICE, str(error))


def explain_missing_device(outcome: Outcome) -> None:
    """Many programs ask for a GPU, and print only a code when there is none."""
    refusals = outcome.reported(_NO_DEVICE)
    if refusals and outcome.returncode and not outcome.opened_a_context:
        say(f"the program found no device: {refusals[-1]}")
