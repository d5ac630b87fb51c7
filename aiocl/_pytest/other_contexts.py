"""Takes the plugin's options to every context, and not only to that of the fixture.

The others may be in child processes, or behind PyOpenCL, so this uses the tools of `aiocl run`.
"""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import pytest

from aiocl._model import Checks, Semantics, with_project_rules
from aiocl._model.profiles import changed_fields
from aiocl._pytest.coverage import KernelCoverage, is_counted_already
from aiocl._pytest.reporting import project_folder
from aiocl._pytest.verdicts import Verdicts
from aiocl._run import HOST_PROCESS, Tool
from aiocl._run.common import NO_PYOPENCL_CACHE, CheckProgram, CoverKernels, UseSemantics


def reach_other_contexts(
    config: pytest.Config, checks: bool, semantics: Semantics | None, tracefile: Path | None
) -> None:
    """Load the tools, until pytest ends."""
    tools: dict[type[Tool], dict[str, Any]] = {}
    if semantics is not None:
        tools[UseSemantics] = changed_fields(semantics)
    # Under `aiocl run --check`, that command's checks, suppressions and listing serve for both.
    if checks and CheckProgram.in_this_process() is None:
        settings = with_project_rules(Checks(), project_folder(config))
        tools[CheckProgram] = {"suppress": settings.suppress}
    if tracefile is not None and not is_counted_already():
        tools[CoverKernels] = {"coverage": True}
    with contextlib.ExitStack() as stack:
        reports = Path(stack.enter_context(tempfile.NamedTemporaryFile(prefix="aiocl-")).name)
        stack.enter_context(HOST_PROCESS.with_tools(tools, reports))
        if tracefile is not None:
            stack.enter_context(pytest.MonkeyPatch.context()).setenv(*NO_PYOPENCL_CACHE)
        config.add_cleanup(stack.pop_all().close)
    if checks:
        config.pluginmanager.register(Verdicts(reports, lists_findings=CheckProgram in tools))
    if tracefile is not None:
        config.pluginmanager.register(KernelCoverage(reports, tracefile))
