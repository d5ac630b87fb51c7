"""`aiocl run --check`, and the options that tune it."""

import argparse
from pathlib import Path

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._model import Checks, Finding, count_of, with_project_rules, write_json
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
        "--check-strict",
        action="store_true",
        help="also report what is undefined but often harmless, such as signed overflow",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    path = arguments.check_json
    switches = {"strict": arguments.check_strict, "keep_going": arguments.keep_going}
    if not (arguments.check or arguments.suppress or any(switches.values()) or path):
        return
    rules = [rule for text in arguments.suppress for rule in text.split(",") if rule.strip()]
    # The command reads the project's rules, as the program may run in another folder.
    settings = with_project_rules(Checks(suppress=rules))
    invocation.tools[CheckProgram] = {"suppress": settings.suppress, **switches}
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
