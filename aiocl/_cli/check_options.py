"""`aiocl run --check`, and the options that tune it."""

import argparse
from pathlib import Path

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._model import Checks, Finding, count_of, write_json
from aiocl._run import say
from aiocl._run.common import FINDING, CheckProgram, merged_findings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("checks", "Each of these implies --check.")
    group.add_argument(
        "--check", action="store_true", help="find hazards, data races, leaks and other bugs"
    )
    group.add_argument(
        "--suppress",
        action="append",
        default=[],
        metavar="KIND[:KERNEL]",
        help="drop such findings; repeat it, or separate rules with commas",
    )
    group.add_argument(
        "--check-json", type=Path, metavar="FILE", help="write the findings there as JSON"
    )
    group.add_argument(
        "--check-strict",
        action="store_true",
        help="also report races of equal values, and compare-and-swap loops",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    path = arguments.check_json
    if not (arguments.check or arguments.suppress or arguments.check_strict or path):
        return
    rules = [rule for text in arguments.suppress for rule in text.split(",") if rule.strip()]
    settings = Checks(suppress=rules, strict=arguments.check_strict)
    invocation.tools[CheckProgram] = {"suppress": settings.suppress, "strict": settings.strict}
    if path:
        path.open("a").close()  # This refuses a bad path before the program runs.

    def conclude(outcome: Outcome) -> None:
        findings = findings_in(outcome)
        if findings:
            say(f"the checks made {count_of(findings)}")
        elif not outcome.opened_a_context:
            outcome.fail("nothing was checked: the program opened no context on aiocl")
        if path:
            write_json(findings, path)

    invocation.conclusions.append(conclude)


def findings_in(outcome: Outcome) -> list[Finding]:
    """The findings of all the program's processes, with repeats merged."""
    return merged_findings(outcome.reported(FINDING))
