"""How findings travel from a program's processes to the command, or the pytest run, above them."""

import dataclasses
import os
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from aiocl._model import Finding, Findings, describe, key_of
from aiocl._run import FAILURE, deliver, report, say

FINDING = "finding"
"""A report of a finding that is new, or new to its test."""
RUNNING_FINDING = "finding of a running launch"
"""The same, from a launch that has run for long and may never end."""
REPEAT = "repeat of a finding"
"""A report that only adds to a finding's count."""
RAISED = "raised finding"
"""A report of a finding of a context's own checks, whose exception nothing has caught."""
SUSPICION = "suspicion"
"""A report of what is a finding only if the program fails."""
PROVISIONAL = "provisional findings"
"""A report of findings that count unless a later report replaces them."""
REMARK = "remarks"
"""The same, for what is worth a message but may be no bug, and so fails nothing."""
NEWS = (FINDING, RUNNING_FINDING)
FINDINGS = (*NEWS, REPEAT, RAISED)


class Sender:
    """Sends what is new about one source of findings, such as a context."""

    def __init__(self) -> None:
        self._sent: dict[object, tuple[int, set[str]]] = {}

    def send(self, so_far: Finding, kind: str = FINDING) -> None:
        """`so_far` has the count and the tests of all the times that the bug has been seen."""
        count, known = self._sent.get(key := key_of(so_far), (0, set()))
        tests = tuple(test for test in so_far.tests if test not in known)
        is_news = not count or bool(tests)
        if not is_news and so_far.count <= count:
            return
        self._sent[key] = max(count, so_far.count), known.union(tests)
        added = dataclasses.replace(so_far, count=max(0, so_far.count - count), tests=tests)
        was_heard = deliver(kind if is_news else REPEAT, added.as_dict())
        if not count:
            report(FAILURE, str(so_far))
            if not was_heard:
                say(describe(so_far))


class Provisional:
    """Sends findings that may yet be taken back, since a process can end without any notice."""

    def __init__(self, kind: str, drops: Callable[[Finding], bool]) -> None:
        self._kind = kind
        self._drops = drops
        # For each subject: the name that its reports go by, and what the last of them said.
        self._sent: dict[Hashable, tuple[str, set[object]]] = {}

    def replace(self, subject: Hashable, findings: Iterable[Finding]) -> None:
        """Let these stand in place of the subject's earlier findings."""
        kept = [finding for finding in findings if not self._drops(finding)]
        bugs: set[object] = {(key_of(finding), finding.tests) for finding in kept}
        name, known = self._sent.pop(subject, ("", set()))
        if bugs != known:
            name = name or os.urandom(8).hex()  # No other process may choose the same.
            report(self._kind, [name, [finding.as_dict() for finding in kept]])
        if bugs:
            self._sent[subject] = name, bugs

    def retract_all(self) -> None:
        for subject in list(self._sent):
            self.replace(subject, [])


def standing(reported: Iterable[Any]) -> list[Any]:
    """The data of each finding that the reports of `Provisional` have not taken back."""
    return [data for findings in dict(reported).values() for data in findings]


def remarks_in(reported: Iterable[Any]) -> list[str]:
    """A message for each remark that stands."""
    opening = "this does not fail the run, since the program may expect it"
    return [f"{opening}: {remark.message}" for remark in merged_findings(standing(reported))]


def merged_findings(reported: Iterable[Any]) -> list[Finding]:
    """The findings in the data of such reports, with repeats merged."""
    findings = Findings()
    for data in reported:
        findings.add(Finding.from_dict(data))
    return findings.merged()
