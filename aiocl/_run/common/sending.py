"""How findings travel from a program's processes to the command, or the pytest run, above them."""

import dataclasses
from collections.abc import Iterable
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
"""A report of a finding that has already failed a test, as a `CheckError`."""
SUSPICION = "suspicion"
"""A report of what is a finding only if the program fails."""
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


def merged_findings(reported: Iterable[Any]) -> list[Finding]:
    """The findings in the data of such reports, with repeats merged."""
    findings = Findings()
    for data in reported:
        findings.add(Finding.from_dict(data))
    return findings.merged()
