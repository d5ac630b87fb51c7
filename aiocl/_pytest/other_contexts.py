"""Takes `--aiocl-check` and `--aiocl-semantics` to the contexts that the fixture does not open.

Those may be in child processes, or behind PyOpenCL, so this uses the tools of `aiocl run`.
"""

import contextlib
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from aiocl._model import CheckError, Semantics
from aiocl._model.profiles import changed_fields
from aiocl._run import HOST_PROCESS, LOSS, OPENED, ReportReader, Tool
from aiocl._run.common import FINDING, CheckProgram, UseSemantics, merged_findings


def reach_other_contexts(config: pytest.Config, checks: bool, semantics: Semantics | None) -> None:
    """Load the tools, until pytest ends."""
    tools: dict[type[Tool], dict[str, Any]] = {}
    if semantics is not None:
        tools[UseSemantics] = changed_fields(semantics)
    # Under `aiocl run --check`, that command's checks and suppressions serve for both.
    if checks and not any(isinstance(tool, CheckProgram) for tool in HOST_PROCESS.tools):
        tools[CheckProgram] = {}
    with contextlib.ExitStack() as stack:
        reports = Path(stack.enter_context(tempfile.NamedTemporaryFile(prefix="aiocl-")).name)
        stack.enter_context(HOST_PROCESS.with_tools(tools, reports))
        config.add_cleanup(stack.pop_all().close)
    if checks:
        config.pluginmanager.register(_Verdicts(reports))


class _Verdicts:
    """Fails the test during which a finding was reported, and a run that checked nothing."""

    def __init__(self, reports: Path) -> None:
        self._reports = ReportReader(reports)
        self._saw_a_context = self._ran_a_test = self._lost_reports = False
        self._closing_words = ""

    def _new_findings(self) -> CheckError | None:
        reports = self._reports.read()
        self._saw_a_context |= any(kind == OPENED for kind, _ in reports)
        self._lost_reports |= any(kind == LOSS for kind, _ in reports)
        findings = merged_findings(data for kind, data in reports if kind == FINDING)
        return CheckError(findings) if findings else None

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        error = self._new_findings()
        has_failed = call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception)
        if error is not None and has_failed:
            call.excinfo.value.add_note(f"Also, {error}")
        elif error is not None:
            try:  # A traceback would add nothing, as the findings point into the test.
                pytest.fail(f"aiocl.CheckError: {error}", pytrace=False)
            except pytest.fail.Exception:
                call.excinfo = pytest.ExceptionInfo.from_current()
        yield

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._ran_a_test |= report.when == "call"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        config = session.config
        if hasattr(config, "workerinput") or session.exitstatus != pytest.ExitCode.OK:
            return  # xdist's controller has the reports of all its workers, and judges for them.
        self._new_findings()
        if self._lost_reports:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self._ran_a_test and not self._saw_a_context:
            self._closing_words = "nothing was checked: the tests opened no context on aiocl"
            # In `addopts` the option is a standing one, and covers runs of unrelated tests too.
            if "--aiocl-check" in config.invocation_params.args:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._closing_words:
            terminalreporter.write_line(f"aiocl: {self._closing_words}", red=True)
