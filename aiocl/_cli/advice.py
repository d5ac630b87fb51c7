"""Finds out whether a program used aiocl at all, and explains it if it found no device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from aiocl._cli.invocation import Outcome
from aiocl._icd import Tool, report, say
from aiocl._model import Error, ErrorCode

if TYPE_CHECKING:
    from aiocl._tools import ContextView

_OPENED, _NO_DEVICE = "opened", "no device"


class ReportUse(Tool):
    """Reports the first context of a process, and any failed search for a device before it."""

    _has_opened = False

    def context_opened(self, view: ContextView) -> None:
        if not self._has_opened:
            self._has_opened = True
            report(_OPENED, None)

    def call_refused(self, function: str, error: Error) -> None:
        if error.code == ErrorCode.DEVICE_NOT_FOUND and not self._has_opened:
            report(_NO_DEVICE, str(error))


def opened_a_context(outcome: Outcome) -> bool:
    return bool(outcome.reported(_OPENED))


def explain_missing_device(outcome: Outcome) -> None:
    """Many programs ask for a GPU, and print only a code when there is none."""
    refusals = outcome.reported(_NO_DEVICE)
    if refusals and outcome.returncode and not opened_a_context(outcome):
        say(f"the program found no device: {refusals[-1]}")
