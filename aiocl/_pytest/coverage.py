"""Saves and sums up what `--aiocl-coverage` has counted."""

from pathlib import Path
from typing import Any

import pytest

from aiocl._model import printable_lines
from aiocl._run import HOST_PROCESS, ReportReader
from aiocl._run.common import DEBUGGING, DebugKernels, save_coverage


def is_counted_already() -> bool:
    """It is under `aiocl run --coverage`, and in a worker of xdist. Their counts reach us too."""
    return any(tool.options.get("coverage") for tool in _tools())


def _tools() -> list[DebugKernels]:
    return [tool for tool in HOST_PROCESS.tools if isinstance(tool, DebugKernels)]


class KernelCoverage:
    def __init__(self, reports: Path, tracefile: Path) -> None:
        self._reports, self._tracefile = ReportReader(reports), tracefile
        self._summary = ""

    @pytest.hookimpl(trylast=True)  # By then the last fixtures have been torn down.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        for tool in _tools():
            tool.collect_early()
        if not hasattr(session.config, "workerinput"):
            reports = [data for kind, data in self._reports.read() if kind == DEBUGGING]
            self._summary = save_coverage(reports, self._tracefile)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._summary:
            terminalreporter.section("aiocl")
            terminalreporter.write_line(printable_lines(self._summary))
