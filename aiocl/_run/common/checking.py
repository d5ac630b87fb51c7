"""The part of `aiocl run --check` that runs inside the program."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._model import (
    Checks,
    Finding,
    FindingKind,
    Findings,
    Site,
    finding_at,
    format_site,
    key_of,
    scrutiny_of,
)
from aiocl._run import Defaults, HostProcess, Unreleased, fail, report
from aiocl._run.common.collecting import CollectingTool

if TYPE_CHECKING:
    from aiocl._run.common.long_launches import LongLaunches
    from aiocl._tools import ContextView

FINDING = "finding"


class CheckProgram(CollectingTool):
    """Checks every context, and looks for leaks at exit.

    It sends each finding at once, because the program may crash. How often the finding recurred
    follows when its context ends.
    """

    gives_way_to = frozenset({"check"})

    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self._settings = Checks(**options)
        self._printed = Findings(self._settings.suppress)
        # For the address of each handle: where its object was made, and by which process.
        self._origins: dict[int, tuple[Site, int]] = {}
        self._finds_leaks = True
        self._long_launches: LongLaunches | None = None

    def configure(self, defaults: Defaults) -> None:
        defaults.scrutiny = scrutiny_of(self._settings)

    def context_opened(self, view: ContextView) -> None:
        from aiocl._run.common.long_launches import LongLaunches
        from aiocl._tools.checks import Checker

        sent: dict[object, int] = {}

        def announce(finding: Finding) -> None:
            if key_of(finding) not in sent:
                sent[key_of(finding)] = finding.count
                self._announce(finding)

        def announce_repeats() -> None:
            long_launches.forget(view)
            for finding in checker.findings():
                self._announce(finding, sent.pop(key_of(finding), 0))

        checker = Checker(view, self._settings)
        checker.on_finding = announce
        self._long_launches = long_launches = self._long_launches or LongLaunches()
        long_launches.watch(view, checker, announce)
        self.collect_at_end(view, announce_repeats)

    def process_exited(self) -> None:
        if self._long_launches is not None:
            self._long_launches.stop()
        super().process_exited()

    def object_created(self, address: int) -> None:
        # PyOpenCL keeps some objects, such as those in its caches, until the process is gone.
        self._finds_leaks &= "pyopencl" not in sys.modules
        if self._finds_leaks:
            self._origins[address] = self.process.call_site(), os.getpid()

    def interrupted(self) -> None:
        self._finds_leaks = False

    def process_exiting(self, unreleased: Sequence[Unreleased]) -> None:
        if not self._finds_leaks:
            return
        leaks = Findings(self._settings.suppress)
        for leaked in unreleased:
            site, process_id = self._origins[leaked.address]
            if process_id == os.getpid():  # What a forked child inherits is not its leak.
                leaks.add(_leak(leaked, site))
        for leak in leaks.merged():
            self._announce(leak)

    def _announce(self, finding: Finding, sent: int = 0) -> None:
        if self._printed.add(finding):
            fail(str(finding))
        if finding.count > sent:
            report(FINDING, dataclasses.replace(finding, count=finding.count - sent).as_dict())


def merged_findings(reported: Iterable[Any]) -> list[Finding]:
    """The findings in the data of `FINDING` reports, with repeats merged."""
    findings = Findings()
    for data in reported:
        findings.add(Finding.from_dict(data))
    return findings.merged()


def _leak(leaked: Unreleased, site: Site) -> Finding:
    calls = "1 call" if leaked.references == 1 else f"{leaked.references} calls"
    message = (
        f"the {leaked.description} made at {format_site(site)} was never released\n"
        f"  it lacks {calls} of {leaked.release_function}"
    )
    kernels = (leaked.kernel_name,) if leaked.kernel_name else ()
    return finding_at(FindingKind.LEAK, [message], [site], kernels)
