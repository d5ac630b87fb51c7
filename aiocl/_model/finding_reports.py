"""All the findings of a run, as text and as JSON."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from aiocl._model.findings import Finding, count_of
from aiocl._model.text import printable

FORMAT_VERSION = 1
MOST_TESTS = 5


def describe(finding: Finding) -> str:
    """The finding with its tests, for a reader who is not looking at one test's report."""
    lines = [str(finding), *(f"in {printable(test)}" for test in finding.tests[:MOST_TESTS])]
    if (more := len(finding.tests) - MOST_TESTS) > 0:
        lines.append(f"and in {more} more test{'s' * (more > 1)}")
    return "\n  ".join(lines)


def listing(findings: Sequence[Finding]) -> list[str]:
    """A message for each finding, grouped by kind, and a last one that counts them."""
    kinds = Counter(finding.kind for finding in findings)
    grouped = [describe(one) + "\n" for kind in kinds for one in findings if one.kind == kind]
    tally = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    return [*grouped, f"the checks made {count_of(findings)}" + f" ({tally})" * (len(kinds) > 1)]


def write_json(findings: Iterable[Finding], path: str | os.PathLike[str]) -> None:
    report = {"version": FORMAT_VERSION, "findings": [finding.as_dict() for finding in findings]}
    Path(path).write_text(json.dumps(report, indent=2) + "\n")
