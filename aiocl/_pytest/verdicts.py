"""Turns the findings of `--aiocl-check` into failed tests, a listing and an exit status."""

import dataclasses
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from aiocl._model import CheckError, Finding, key_of, listing
from aiocl._run import HOST_PROCESS, LOSS, OPENED, ReportReader, report
from aiocl._run.common import (
    FINDING,
    FINDINGS,
    NEWS,
    RAISED,
    SUSPICION,
    CheckProgram,
    merged_findings,
)

_AFTER_THE_TESTS = "finding after the tests"


class Verdicts:
    """Fails the test during which a finding was reported, and a run that checked nothing.

    Under xdist, each worker fails its own tests. The controller gets the reports of them all, and
    judges the run.
    """

    def __init__(self, reports: Path, lists_findings: bool) -> None:
        self._reports = ReportReader(reports)
        self._lists_findings = lists_findings
        self._kinds: set[str] = set()
        self._all: list[Any] = []
        self._ran_a_test = False
        self._closing_words: list[str] = []

    def _new_findings(self, has_failed: bool = False) -> list[Finding]:
        """Those since the last call, without any that have only recurred in an earlier test."""
        reports = [
            (FINDING if kind == SUSPICION and has_failed else kind, data)
            for kind, data in self._reports.read()
        ]
        self._kinds |= {kind for kind, _ in reports}
        self._all += (data for kind, data in reports if kind in FINDINGS)
        news = {key_of(Finding.from_dict(data)) for kind, data in reports if kind in NEWS}
        counted = (data for kind, data in reports if kind in FINDINGS and kind != RAISED)
        return [finding for finding in merged_findings(counted) if key_of(finding) in news]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, None]:
        if call.excinfo and isinstance(raised := call.excinfo.value, CheckError):
            for finding in raised.findings:
                report(RAISED, dataclasses.replace(finding, tests=(item.nodeid,)).as_dict())
        has_failed = bool(call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception))
        findings = self._new_findings(has_failed)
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
        for tool in HOST_PROCESS.tools:
            if isinstance(tool, CheckProgram):
                tool.send_everything()
        if self._new_findings() and not config.pluginmanager.has_plugin("dsession"):
            report(_AFTER_THE_TESTS, None)
            self._kinds.add(_AFTER_THE_TESTS)
        if hasattr(config, "workerinput"):
            return
        if self._all and self._lists_findings:
            self._closing_words = listing(merged_findings(self._all))
        if session.exitstatus != pytest.ExitCode.OK:
            return
        if self._kinds & {LOSS, _AFTER_THE_TESTS}:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self._ran_a_test and OPENED not in self._kinds:
            self._closing_words = ["nothing was checked: the tests opened no context on aiocl"]
            # In `addopts` the option is a standing one, and covers runs of unrelated tests too.
            if "--aiocl-check" in config.invocation_params.args:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._closing_words:
            terminalreporter.section("aiocl", red=True)
        for message in self._closing_words:
            terminalreporter.write_line(f"aiocl: {message}")
