"""The observer that checks one context, and collects its findings."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Callable, Hashable, Iterator

from aiocl._model import (
    Argument,
    CheckError,
    Checks,
    Finding,
    FindingKind,
    Findings,
    KernelFault,
    Launch,
    Site,
    calling_site_with_stack,
    note_findings,
    scrutiny_of,
    write_json,
)
from aiocl._scheduler import Command
from aiocl._tools.checks.arguments import KernelArguments
from aiocl._tools.checks.commands import CommandChecks
from aiocl._tools.checks.contents import Clue
from aiocl._tools.checks.held_back import HeldBack
from aiocl._tools.view import ContextView, Finder


class Checker(Finder):
    """Checks a context from the moment it is made. The context must not have been used yet."""

    sees_every_step = True  # Its `Ordering` must pass each command on before that starts.

    def __init__(self, view: ContextView, settings: Checks) -> None:
        self.scrutiny = scrutiny_of(settings)
        self._settings = settings
        self._observers = view.observers
        self._commands = CommandChecks(view, self._report, settings)
        self._arguments = KernelArguments()
        self._locate = view.locate
        self._findings = Findings(settings.suppress)
        self._held_back = HeldBack(self._commands.results)
        self._commands.on_change = self._held_back.review
        self._is_closed = False
        self.on_finding: Callable[[Finding], None] | None = None
        """Told, under the scheduler's lock, of each finding that is new or new to its test."""
        view.locate_with(calling_site_with_stack)
        view.observe(self)

    def findings(self) -> list[Finding]:
        pending = self._unexplained()
        findings = copy.deepcopy(self._findings) if pending else self._findings
        for finding in pending:
            findings.add(finding)
        return findings.merged()

    def tell_of_suspicions(self, listener: Callable[[Finding], None]) -> None:
        """Those are the findings that count only if the program fails."""
        self._commands.host.on_suspicion = listener

    def tell_of_held_back(self, listener: Callable[[Hashable, list[Finding]], None]) -> None:
        """Those are the findings that are due if the process ends now. See `HeldBack.on_change`."""
        self._held_back.on_change = listener

    def drops(self, finding: Finding) -> bool:
        return self._findings.drops(finding)

    def tell_of_garbage(self, listener: Callable[[Site], None]) -> None:
        """It gets, once each, the places of the reads whose targets have no page to close."""
        self._commands.host.on_garbage = functools.cache(listener)

    def report_overdue(self) -> None:
        """Under the lock: the process ends, so what has not been waited for never will be."""
        self._commands.host.report_overdue()

    def running_launches(self) -> list[int]:
        """Their serial numbers. This needs no lock."""
        return [command.serial for command in list(self._commands.running)]

    def early_findings(self) -> list[Finding]:
        found = self._commands.findings_of_running()
        return [one for one in found if not self.drops(one)]

    @contextlib.contextmanager
    def concluding(self, own: BaseException | None) -> Iterator[None]:
        """Wrap the exit from the context's block, and report the findings afterwards.

        `own` is the exception that the block's body raised, if any. The findings are raised as a
        `CheckError`, or added as a note to an exception that takes precedence.
        """
        try:
            yield
        except BaseException as error:
            self._conclude(error, isinstance(error, KernelFault) and error is not own)
            raise
        self._conclude(own, own is None)

    def _conclude(self, error: BaseException | None, may_replace: bool) -> None:
        findings = self.findings()
        outcome = CheckError(findings) if findings and may_replace else error
        if findings and error is not None and outcome is error:
            note_findings(error, findings)
        try:
            if self._settings.json is not None:
                write_json(findings, self._settings.json)
            if self._settings.sarif is not None:
                from aiocl._model import write_sarif

                write_sarif(findings, self._settings.sarif)
        except OSError as failure:
            if outcome is None:
                raise
            outcome.add_note(f"The findings could not be saved: {failure}")
        if outcome is not None and outcome is not error:
            raise outcome from error

    def argument_set(self, kernel: object, index: int, argument: Argument) -> None:
        self._arguments.set(kernel, index, argument, self._locate())

    def arguments_used(self, kernel: object, command: Command, launch: Launch) -> None:
        for finding in self._arguments.used(kernel, command, launch):
            self._report(finding, None)

    def context_closed(self) -> None:
        self._commands.host.close()
        for finding in self._unexplained():
            self._report(finding, None)
        self._is_closed = True

    def _unexplained(self) -> list[Finding]:
        """The findings that are held back until the context closes."""
        if self._is_closed:
            return []
        held = list(self._held_back.findings())
        if (host := self._commands.host).has_failed and host.on_suspicion is None:
            held += host.suspicions.merged()
        return held

    def _report(self, finding: Finding, clue: Clue | None) -> None:
        if clue is not None and finding.kind == FindingKind.UNINITIALIZED_READ:
            self._held_back.add(finding, clue)
            return
        if clue is not None:
            self._held_back.explain(clue)
        if news := self._findings.add(finding):
            self._observers.finding_made(news)
            if self.on_finding is not None:
                self.on_finding(news)
