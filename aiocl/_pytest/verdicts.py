"""Turns the findings of `--aiocl-check` into failed tests, a listing and an exit status."""

from collections import defaultdict
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from aiocl._model import CheckError, Finding, key_of, listing
from aiocl._run import LOSS, OPENED, ReportReader
from aiocl._run.common import (
    FINDING,
    FINDINGS,
    NEWS,
    PROVISIONAL,
    RAISED,
    REMARK,
    SUSPICION,
    CheckProgram,
    merged_findings,
    remarks_in,
    standing,
)


def pass_on_raised_findings(item: pytest.Item, error: BaseException) -> None:
    """Let the checks of the run list what a context's own have raised, unless that is expected."""
    is_expected = isinstance(error, CheckError) and any(
        CheckError in (raises if isinstance(raises, tuple) else [raises])
        for raises in (mark.kwargs.get("raises") for mark in item.iter_markers("xfail"))
    )
    if not is_expected and (checks := CheckProgram.in_this_process()):
        checks.send_raised(error, item.nodeid)


class Verdicts:
    """Fails the test during which a finding was reported, and a run that checked nothing.

    Under xdist, each worker fails its own tests. The controller gets the reports of them all, and
    judges the run.
    """

    def __init__(self, reports: Path, lists_findings: bool) -> None:
        self._reports = ReportReader(reports)
        self._lists_findings = lists_findings
        self._reported: defaultdict[str, list[Any]] = defaultdict(list)
        self._all: list[Any] = []
        self._ran_a_test = False
        self._closing_words: list[str] = []

    def _new_findings(self, has_failed: bool = False) -> list[Finding]:
        """Those since the last call, without any that have only recurred in an earlier test."""
        reports = [
            (FINDING if kind == SUSPICION and has_failed else kind, data)
            for kind, data in self._reports.read()
        ]
        for kind, data in reports:
            self._reported[kind].append(data)
        self._all += (data for kind, data in reports if kind in FINDINGS)
        news = {key_of(Finding.from_dict(data)) for kind, data in reports if kind in NEWS}
        counted = (data for kind, data in reports if kind in FINDINGS and kind != RAISED)
        return [finding for finding in merged_findings(counted) if key_of(finding) in news]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        has_failed = bool(call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception))
        # A failure that was expected is no sign that a suspicion is true.
        findings = self._new_findings(has_failed and not item.get_closest_marker("xfail"))
        if findings and has_failed:
            call.excinfo.value.add_note(f"Also, {CheckError(findings)}")
        elif findings:
            try:  # A traceback would add nothing, as the findings point into the test.
                pytest.fail(f"aiocl.CheckError: {CheckError(findings)}", pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran_a_test |= report.when == "call"

    @pytest.hookimpl(trylast=True)  # By then the last fixtures have been torn down.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        if checks := CheckProgram.in_this_process():
            checks.send_everything()
        if hasattr(config, "workerinput"):
            return
        self._new_findings()
        findings = merged_findings([*self._all, *standing(self._reported[PROVISIONAL])])
        if self._lists_findings:
            remarks = remarks_in(self._reported[REMARK])
            self._closing_words = listing(findings) if findings else remarks
        if session.exitstatus != pytest.ExitCode.OK:
            return
        # A finding fails no test if it comes after the last, or in one that is skipped or may fail.
        if findings or self._reported[LOSS]:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self._ran_a_test and not self._reported[OPENED]:
            self._closing_words = ["nothing was checked: the tests opened no context on aiocl"]
            # In `addopts` the option is a standing one, and covers runs of unrelated tests too.
            if "--aiocl-check" in config.invocation_params.args:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._closing_words:
            terminalreporter.section("aiocl", red=True)
        for message in self._closing_words:
            terminalreporter.write_line(f"aiocl: {message}")
