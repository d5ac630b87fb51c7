"""`aiocl run --check`, and the options that tune it."""

import argparse
import dataclasses
import time
from collections import Counter, deque
from pathlib import Path
from typing import Any

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._model import (
    Checks,
    Finding,
    current_test,
    describe,
    key_of,
    listing,
    with_project_rules,
    write_json,
)
from aiocl._run import FAILURE, say
from aiocl._run.common import (
    FINDING,
    FINDINGS,
    GARBAGE_TARGET,
    HELD,
    NEWS,
    PROVISIONAL,
    REMARK,
    RUNNING_FINDING,
    SUSPICION,
    CheckProgram,
    merged_findings,
    remarks_in,
    standing,
)

_PATIENCE_SECONDS = 2.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("checks", "Each of these implies --check.")
    group.add_argument(
        "--check", action="store_true", help="find hazards, data races, leaks and other bugs"
    )
    group.add_argument(
        "--suppress",
        action="append",
        default=[],
        metavar="KIND[:KERNEL][@FILE[:LINE]]",
        help="drop such findings and go on after such faults; repeat it, or use commas",
    )
    group.add_argument(
        "--keep-going", action="store_true", help="make a finding of each fault, and go on"
    )
    group.add_argument(
        "--check-json", type=Path, metavar="FILE", help="write the findings there as JSON"
    )
    group.add_argument(
        "--check-sarif", type=Path, metavar="FILE", help="write the findings there as SARIF"
    )
    group.add_argument(
        "--check-strict",
        action="store_true",
        help="also report what is undefined but often harmless, such as signed overflow",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    paths = list(filter(None, (arguments.check_sarif, arguments.check_json)))
    switches = {"strict": arguments.check_strict, "keep_going": arguments.keep_going}
    if not (arguments.check or arguments.suppress or any(switches.values()) or paths):
        return
    rules = [rule for text in arguments.suppress for rule in text.split(",") if rule.strip()]
    # The command reads the project's rules, as the program may run in another folder.
    settings = with_project_rules(Checks(suppress=rules))
    invocation.tools[CheckProgram] = {"suppress": settings.suppress, **switches}
    for path in paths:
        path.open("a").close()  # This refuses a bad path before the program runs.
    early = _EarlyFindings()

    def conclude(outcome: Outcome) -> None:
        findings = findings_in(outcome)
        _mention_held_objects(outcome)
        if early.shown:
            say("the program has ended, and these are all its findings\n")
        for message in listing(findings) if findings else remarks_in(outcome.reported(REMARK)):
            say(message)
        if outcome.returncode and not (findings or outcome.interrupted):
            _mention_garbage(outcome)
        if not (findings or outcome.opened_a_context):
            outcome.fail("nothing was checked: the program opened no context on aiocl")
        if arguments.check_json:
            write_json(findings, arguments.check_json)
        if arguments.check_sarif:
            from aiocl._model import write_sarif

            write_sarif(findings, arguments.check_sarif)

    invocation.watchers.append(early.watch)
    invocation.after_each.append(_confirm_provisional_findings)
    invocation.conclusions.append(conclude)


def _confirm_provisional_findings(outcome: Outcome) -> None:
    for data in standing(outcome.reported(PROVISIONAL)):
        outcome.reports += (FINDING, data), (FAILURE, data["message"])


def findings_in(outcome: Outcome) -> list[Finding]:
    """The findings of all the program's processes, with repeats merged."""
    kinds = (*FINDINGS, SUSPICION) if outcome.returncode and not outcome.interrupted else FINDINGS
    return list(map(_without_outer_test, merged_findings(outcome.reported(*kinds))))


def _without_outer_test(finding: Finding) -> Finding:
    """If a test has started this command, that test is no part of the program."""
    tests = tuple(test for test in finding.tests if test != current_test())
    return dataclasses.replace(finding, tests=tests)


def _mention_held_objects(outcome: Outcome) -> None:
    held = sum(map(Counter[str], outcome.reported(HELD)), Counter[str]())
    if held:
        parts = (f"{count} {noun}{'s' * (count > 1)}" for noun, count in held.most_common())
        say(f"still held at exit, which only --check-strict calls a leak: {', '.join(parts)}")


def _mention_garbage(outcome: Outcome) -> None:
    if places := list(dict.fromkeys(outcome.reported(GARBAGE_TARGET)))[:5]:
        say(
            "if the program passes without the checks, it may use a result before the wait: until"
            f" then they keep garbage in the targets of the reads at {', '.join(places)}"
        )


class _EarlyFindings:
    """Shows the findings of a program that runs on. Those of a short run wait for its end."""

    def __init__(self) -> None:
        self.shown: set[object] = set()
        self._waiting: deque[tuple[float, Finding]] = deque()

    def watch(self, reports: list[tuple[str, Any]]) -> None:
        now = time.monotonic()
        for kind, data in reports:
            if kind in NEWS:
                finding = _without_outer_test(Finding.from_dict(data))
                # A test runner ends soon enough, and its display should not be broken into.
                if kind == RUNNING_FINDING or not finding.tests:
                    self._waiting.append((now + _PATIENCE_SECONDS, finding))
        while self._waiting and self._waiting[0][0] <= now:
            _, finding = self._waiting.popleft()
            if key_of(finding) not in self.shown:
                self.shown.add(key_of(finding))
                say(describe(finding) + "\n")
