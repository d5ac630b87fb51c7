"""The part of `aiocl run --check` that runs inside the program."""

from __future__ import annotations

import dataclasses
import functools
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._model import (
    Checks,
    Finding,
    FindingKind,
    Findings,
    findings_raised_in,
    format_site,
    scrutiny_of,
)
from aiocl._run import (
    FAILURE,
    HOST_PROCESS,
    CountedObject,
    Defaults,
    HostProcess,
    Misuse,
    Unreleased,
    report,
)
from aiocl._run.common.collecting import CollectingTool
from aiocl._run.common.handle_checks import HandleChecks
from aiocl._run.common.refused_launches import RefusedLaunches
from aiocl._run.common.sending import (
    PROVISIONAL,
    RAISED,
    RUNNING_FINDING,
    SUSPICION,
    Provisional,
    Sender,
)

if TYPE_CHECKING:
    from aiocl._run.common.long_launches import LongLaunches
    from aiocl._tools import ContextView

HELD = "held at exit"
"""The kind of report that counts, by their noun, the unreleased objects that are no leak."""
GARBAGE_TARGET = "garbage target"
"""A report of the place of a read whose target the host could have used early, unseen."""


class CheckProgram(CollectingTool):
    """Checks every context, and the program's use of the C API.

    It sends each finding at once, because the program may crash. How often the finding recurred
    follows when its context, or the process, ends. Printing is left to whoever gets the reports,
    since a test runner may swallow what the program prints.
    """

    gives_way_to = frozenset({"check"})

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self.settings = Checks(**options)
        # The ICD may replace `call_site` after the tools have been made.
        self._handles = HandleChecks(lambda: process.call_site(), self.settings.strict)
        # These two are for the findings that belong to no context.
        self._findings, self._sender = Findings(self.settings.suppress), Sender()
        self._launches = RefusedLaunches(
            lambda: process.call_site(), self._findings.drops, self.settings.strict
        )
        self._was_interrupted = False
        self._long_launches: LongLaunches | None = None

    @classmethod
    def in_this_process(cls) -> CheckProgram | None:
        return next((tool for tool in HOST_PROCESS.tools if isinstance(tool, cls)), None)

    def configure(self, defaults: Defaults) -> None:
        defaults.scrutiny = scrutiny_of(self.settings)

    def context_opened(self, view: ContextView) -> None:
        from aiocl._run.common.long_launches import LongLaunches
        from aiocl._tools.checks import Checker

        def send_the_rest() -> None:
            long_launches.forget(view)
            if self.process.is_exiting:
                checker.report_overdue()
            for finding in checker.findings():
                sender.send(finding)
            held_back.retract_all()

        checker, sender = Checker(view, self.settings), Sender()
        held_back = Provisional(PROVISIONAL, checker.drops)
        checker.tell_of_held_back(held_back.replace)
        checker.on_finding = sender.send
        checker.tell_of_garbage(lambda site: report(GARBAGE_TARGET, format_site(site)))
        checker.tell_of_suspicions(lambda finding: report(SUSPICION, finding.as_dict()))
        self._long_launches = long_launches = self._long_launches or LongLaunches()
        long_launches.watch(view, checker, functools.partial(sender.send, kind=RUNNING_FINDING))
        self.collect_at_end(view, send_the_rest)

    def object_created(self, address: int) -> None:
        self._handles.created(address)

    def object_released(self, handle: CountedObject) -> None:
        self._handles.released(handle)

    def released_object_used(self, function: str, address: int) -> None:
        self._add(self._handles.judge_use(function, address))

    def kernel_enqueued(self, name: str) -> None:
        self._launches.enqueued(name)

    def call_misused(self, misuse: Misuse) -> None:
        if (finding := self._handles.judge(misuse)) is not None:
            self._add(finding)
        elif misuse.is_launch and not misuse.is_raised:
            self._launches.refused(misuse)

    def interrupted(self) -> None:
        self._was_interrupted = True

    def process_exiting(self, unreleased: Sequence[Unreleased]) -> None:
        # PyOpenCL releases its objects itself, but some only after this hook.
        if self._was_interrupted or "pyopencl" in sys.modules:
            return
        suppresses = functools.partial(self._findings.suppresses, FindingKind.LEAK)
        leaks, others = self._handles.sort_out(unreleased, suppresses)
        for leak in leaks:
            self._findings.add(leak)
        if others:
            report(HELD, others)
        self._send_own()

    def process_exited(self) -> None:
        if self._long_launches is not None:
            self._long_launches.stop()
        super().process_exited()
        self._send_own()

    def send_everything(self) -> None:
        """Send what would wait for the end, for a run that ends before its process does."""
        self.collect_early()
        self._send_own()

    def send_raised(self, error: BaseException, test: str) -> None:
        """A test has ended with this exception, which may come from a context's own checks."""
        for finding in findings_raised_in(error):
            report(RAISED, dataclasses.replace(finding, tests=(test,)).as_dict())
            report(FAILURE, str(finding))

    def _add(self, finding: Finding | None) -> None:
        if finding is not None and (news := self._findings.add(finding)):
            self._sender.send(news)

    def _send_own(self) -> None:
        for finding in self._findings.merged():
            self._sender.send(finding)
