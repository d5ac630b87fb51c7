"""Run a program under every driver profile, and show where and why its outcome differs."""

import argparse
import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aiocl._cli import device_options
from aiocl._cli.advice import ReportMissingDevice, explain_missing_device
from aiocl._cli.command_argument import add_command_argument
from aiocl._cli.differences import Noise, lines_of
from aiocl._cli.invocation import Invocation, Outcome
from aiocl._cli.repeating import Repeater, add_timeout_argument, ending, other_options
from aiocl._cli.table import table
from aiocl._cli.wait_reports import explain_hang
from aiocl._model.profiles import SHIPPED, DriverProfile, changed_fields, load_profile
from aiocl._run import say
from aiocl._run.common import UseSemantics

_CANNOT_RUN = (126, 127)  # As in a shell: the program is not executable, or was not found.
MOST_DEFAULT_RUNS = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--semantics",
        action="append",
        metavar="PROFILE",
        help="compare this profile or TOML file with the default; may be repeated (default: all)",
    )
    parser.add_argument(
        "--status-only", action="store_true", help="compare how the runs end, not what they print"
    )
    parser.add_argument(
        "--no-reduce",
        action="store_true",
        help="do not look for the fields that make each difference, which takes many more runs",
    )
    add_timeout_argument(parser)
    device_options.add_arguments(parser)
    add_command_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    default, *others = map(
        load_profile, dict.fromkeys(["default", *(arguments.semantics or SHIPPED)])
    )
    repeater = Repeater(arguments.timeout)

    def under(fields: Mapping[str, Any]) -> Invocation:
        invocation = Invocation(
            arguments.command, {ReportMissingDevice: {}, UseSemantics: {**fields}}
        )
        device_options.prepare(arguments, invocation)
        return invocation

    def run(fields: Mapping[str, Any]) -> Outcome:
        outcome = repeater.run(under(fields))
        if arguments.status_only:
            outcome.output = b""
        return outcome

    reference = run({})
    if reference.returncode in _CANNOT_RUN:
        sys.stderr.buffer.write(reference.output)
        return reference.returncode
    if not reference.opened_a_context:
        explain_missing_device(reference)
        say(f"nothing to compare: the program opened no context on aiocl ({ending(reference)})")
        if reference.timed_out:
            say("if it is only slow to start, raise --timeout")
        return 1
    under({}).explain_overruling(reference)
    outcomes = [(profile, run(changed_fields(profile.semantics))) for profile in others]
    noise = _learn_noise(lambda: run({}), reference, [outcome for _, outcome in outcomes])
    rows, differing = [["profile", "ending", "output"], [default.name, ending(reference), ""]], []
    for profile, outcome in outcomes:
        difference = noise and noise.first_difference(lines_of(reference), lines_of(outcome))
        rows.append([profile.name, ending(outcome), difference or ("same" if noise else "unknown")])
        if difference or ending(outcome) != ending(reference):
            differing.append((profile, outcome))
    print(table([row[:2] for row in rows] if arguments.status_only else rows), end="\n\n")
    _show_hangs([(default, reference), *outcomes])
    _show_noise(noise)
    if not differing:
        if reference.timed_out:
            print("The program hung under each profile.")
        elif noise:
            print("The outcome is the same under each profile.")
        return int(reference.timed_out or not noise)
    _show_differing([profile.name for profile, _ in differing], arguments)
    if not arguments.no_reduce:
        from aiocl._cli.reasons import Reasons  # It is imported late because it loads the runtime.

        reasons = Reasons(run, reference, noise or Noise([]))
        for profile, outcome in differing:
            print(flush=True)  # What is known so far is shown before many more runs are made.
            print(reasons.explain(profile, outcome))
    return 1


def _learn_noise(
    run_default: Callable[[], Outcome], reference: Outcome, outcomes: Sequence[Outcome]
) -> Noise | None:
    """Repeat the default run while any output seems to differ. None if it kept bringing news.

    These runs come after the others, so that a clock which has moved on for those does so here too.
    """
    runs, noise, surprises = [expected := lines_of(reference)], Noise([]), []
    suspects = outcomes
    for _ in range(0 if reference.timed_out else MOST_DEFAULT_RUNS - 1):
        if not any(noise.first_difference(expected, lines_of(one)) for one in suspects):
            return noise
        if ending(again := run_default()) == ending(reference):
            runs.append(lines_of(again))
            surprises.append(bool(noise.first_difference(expected, runs[-1])))
            noise = Noise(runs)
        # One repeat is enough for a profile that differs in its ending anyway.
        suspects = [one for one in outcomes if ending(one) == ending(reference)]
    return None if sum(surprises[-3:]) > 1 else noise


def _show_noise(noise: Noise | None) -> None:
    if noise is None:
        print("The output varies too much by itself to be compared.")
    elif noise.kinds:
        print(f"Ignored, as the default profile's own runs differ there: {', '.join(noise.kinds)}.")
    if noise is None or not noise.is_within_lines:
        print("To compare only how the runs end, pass --status-only.")


def _show_hangs(outcomes: Sequence[tuple[DriverProfile, Outcome]]) -> None:
    alike: dict[str, list[str]] = {}
    for profile, outcome in outcomes:
        if outcome.timed_out:
            alike.setdefault(explain_hang(outcome), []).append(profile.name)
    for explanation, names in alike.items():
        print(f"It hung under {', '.join(names)}:\n{explanation}\n")


def _show_differing(names: Sequence[str], arguments: argparse.Namespace) -> None:
    print(f"Unlike the default: {', '.join(names)}.")
    options = other_options(arguments, "--semantics", "--status-only", "--timeout", "--no-reduce")
    words = [*options, "--semantics", names[0], "--", *arguments.command]
    print(f"To see a run: aiocl run {shlex.join(words)}")
