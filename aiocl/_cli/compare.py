"""Run a program under every driver profile, and show where its outcome differs."""

import argparse
import itertools
import re
import shlex
import sys
from collections.abc import Sequence

from aiocl._cli import device_options
from aiocl._cli.advice import ReportMissingDevice, explain_missing_device
from aiocl._cli.invocation import Invocation, Outcome, add_command_argument
from aiocl._cli.repeating import Repeater, add_timeout_argument, ending, other_options
from aiocl._cli.table import table
from aiocl._model.profiles import SHIPPED, DriverProfile, changed_fields, load_profile
from aiocl._run import say
from aiocl._run.common import UseSemantics

MAX_WIDTH = 70
# Many programs print the driver's version, to which a profile may add this.
_COMPILER_TAG = re.compile(r"\+compiler\.[0-9a-f]{8}")
_NUMBER = re.compile(r"0x[0-9a-f]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
_CANNOT_RUN = (126, 127)  # As in a shell: the program is not executable, or was not found.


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
    add_timeout_argument(parser)
    device_options.add_arguments(parser)
    add_command_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    default, *others = map(
        load_profile, dict.fromkeys(["default", *(arguments.semantics or SHIPPED)])
    )
    repeater = Repeater(arguments.timeout)

    def under(profile: DriverProfile) -> Invocation:
        fields = changed_fields(profile.semantics)
        invocation = Invocation(arguments.command, {ReportMissingDevice: {}, UseSemantics: fields})
        device_options.prepare(arguments, invocation)
        return invocation

    def run(profile: DriverProfile) -> Outcome:
        outcome = repeater.run(under(profile))
        if arguments.status_only:
            outcome.output = b""
        return outcome

    reference = run(default)
    if reference.returncode in _CANNOT_RUN:
        sys.stderr.buffer.write(reference.output)
        return reference.returncode
    if not reference.opened_a_context:
        explain_missing_device(reference)
        say(f"nothing to compare: the program opened no context on aiocl ({ending(reference)})")
        return 1
    under(default).explain_overruling(reference)
    expected = _lines(reference)
    unsteady = _unsteady(expected, _lines(run(default))) if expected else set()
    rows = [["profile", "ending", "output"], [default.name, ending(reference), ""]]
    differing = []
    for profile in others:
        outcome = run(profile)
        difference = _difference(expected, _lines(outcome), unsteady)
        rows.append([profile.name, ending(outcome), difference or "same"])
        if difference or ending(outcome) != ending(reference):
            differing.append(profile.name)
    print(table([row[:2] for row in rows] if arguments.status_only else rows), end="\n\n")
    if unsteady:
        print("Numbers were ignored in lines that vary by themselves, such as times or addresses.")
    if differing:
        print(f"Unlike the default: {', '.join(differing)}.")
        options = other_options(arguments, "--semantics", "--status-only", "--timeout")
        words = [*options, "--semantics", differing[0], "--", *arguments.command]
        print(f"To see a run: aiocl run {shlex.join(words)}")
    else:
        print("The outcome is the same under each profile.")
    return int(bool(differing))


def _lines(outcome: Outcome) -> list[str]:
    return _COMPILER_TAG.sub("", outcome.output.decode(errors="replace")).splitlines()


def _shape(line: str) -> str:
    """The line with every number replaced by 0."""
    return " ".join(_NUMBER.sub("0", line).split())


def _unsteady(first: Sequence[str], second: Sequence[str]) -> set[str]:
    """The shapes of the lines that differ between two runs under the same profile."""
    return {_shape(line) for line in set(first) ^ set(second)}


def _difference(expected: Sequence[str], found: Sequence[str], unsteady: set[str]) -> str:
    for number, (wanted, line) in enumerate(itertools.zip_longest(expected, found), 1):
        if line is None:
            return f"ends before line {number}: {_clipped(wanted)}"
        if wanted is None or (
            line != wanted and not (_shape(line) == _shape(wanted) and _shape(line) in unsteady)
        ):
            # The last line of a traceback is the one that says what happened.
            shown = found[-1] if line.startswith("Traceback (") else line
            return f"line {number}: {_clipped(shown)}"
    return ""


def _clipped(line: str) -> str:
    text = "".join(character if character.isprintable() else " " for character in line[:1000])
    text = text.strip()
    return text if len(text) <= MAX_WIDTH else f"{text[: MAX_WIDTH - 3]}..."
