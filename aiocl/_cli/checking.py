"""The part of `aiocl run --check` that lives in the driver."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._icd.tools import Tool, fail, report
from aiocl._model import Checks, Finding, FindingKind, Findings, key_of

if TYPE_CHECKING:
    from aiocl._host import Context
    from aiocl._icd.handles import Handle
    from aiocl._model import Site
    from aiocl._tools.checks import Checker

FINDING = "finding"
_RELEASES = {"queue": "CommandQueue", "mem": "MemObject"}
_NAMES = {"queue": "command queue", "mem": "buffer"}


class CheckProgram(Tool):
    """Sends each finding at once, in case the program dies, and its repeats at the end."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        from aiocl._icd.call_site import lazy_native_call_site, python_call_site
        from aiocl._icd.sessions import PROCESS

        super().__init__(options)
        self._settings = Checks(**options)
        self._printed = Findings(self._settings.suppress)
        self._checkers: dict[Context, tuple[Checker, dict[object, int]]] = {}
        self._made: dict[int, tuple[Site, int]] = {}  # by handle: where, and in which process
        self._locate = lazy_native_call_site if PROCESS.embedded else python_call_site
        # PyOpenCL releases what it holds as Python ends, which is after the driver has stopped.
        self._finds_leaks = "pyopencl" not in sys.modules

    def context_opened(self, context: Context) -> None:
        from aiocl._host import view_of
        from aiocl._tools.checks import Checker

        sent: dict[object, int] = {}

        def announce(finding: Finding) -> None:
            sent[key_of(finding)] = finding.count
            self._announce(finding)

        checker = Checker(view_of(context), self._settings)
        checker.on_finding = announce
        self._checkers[context] = checker, sent

    def context_closed(self, context: Context, error: Exception | None) -> None:
        from aiocl._host import view_of

        checker, sent = self._checkers.pop(context, (None, {}))
        if checker is not None:
            for finding in view_of(context).locked(checker.findings):
                self._announce(finding, sent.pop(key_of(finding), 0))

    def object_created(self, handle: Handle) -> None:
        if self._finds_leaks and handle.kind not in ("platform", "device"):
            self._made[handle.address] = self._locate(), os.getpid()

    def interrupted(self) -> None:
        self._finds_leaks = False

    def process_exiting(self, unreleased: Sequence[Handle]) -> None:
        if not self._finds_leaks:
            return
        leaks = Findings(self._settings.suppress)
        for handle in unreleased:
            (file, line), process = self._made[handle.address]
            if process == os.getpid():
                leaks.add(_leak(handle, (file, line)))
        for leak in leaks.merged():
            self._announce(leak)

    def process_exited(self) -> None:
        for context in list(self._checkers):  # those that a stuck callback kept open
            self.context_closed(context, None)

    def _announce(self, finding: Finding, sent: int = 0) -> None:
        if self._printed.add(finding):
            fail(str(finding))
        if finding.count > sent:
            report(FINDING, dataclasses.replace(finding, count=finding.count - sent).as_dict())


def _leak(handle: Handle, site: Site) -> Finding:
    from aiocl._icd.objects import KernelHandle, MemHandle
    from aiocl._model import format_site

    what, kernels = _NAMES.get(handle.kind, handle.kind), []
    if isinstance(handle, KernelHandle):
        what, kernels = f"kernel '{handle.kernel.name}'", [handle.kernel.name]
    elif isinstance(handle, MemHandle):
        what += f" of {handle.buffer.nbytes} bytes"
    calls = "1 call" if handle.references == 1 else f"{handle.references} calls"
    message = (
        f"the {what} made at {format_site(site)} was never released\n"
        f"  it lacks {calls} of clRelease{_RELEASES.get(handle.kind, handle.kind.title())}"
    )
    return Finding(FindingKind.LEAK, message, (site,), tuple(kernels))
