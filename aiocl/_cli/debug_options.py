"""`aiocl run --follow`, `--watch`, `--first-nan`, `--coverage` and `--debug`."""

import argparse
from pathlib import Path
from typing import Any

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._model import Error, FollowRequest, WatchRequest, parse_requests
from aiocl._run import say
from aiocl._run.common import DEBUGGING, NO_PYOPENCL_CACHE, DebugKernels, save_coverage

_SILENCES = {"watch": "nothing wrote to what was watched", "first_nan": "no kernel made a NaN"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("debugging a kernel", "KERNEL#N is its Nth launch alone.")
    group.add_argument(
        "--follow",
        action="append",
        default=[],
        metavar="KERNEL:X[,Y[,Z]]",
        help="show each line that this work-item runs, with what it assigns",
    )
    group.add_argument(
        "--watch",
        action="append",
        default=[],
        metavar="KERNEL:NAME[INDEX]",
        help="show each write to this element or variable",
    )
    group.add_argument(
        "--first-nan", action="store_true", help="show where each kernel first makes a NaN"
    )
    group.add_argument(
        "--coverage",
        type=Path,
        metavar="FILE",
        help="write the lines and branches that ran there, for lcov",
    )
    group.add_argument(
        "--debug", action="store_true", help="open a prompt at each launch, fault and finding"
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    options = {name: getattr(arguments, name) for name in ("follow", "watch", "first_nan", "debug")}
    options["coverage"] = arguments.coverage is not None
    if not any(options.values()):
        return
    requests: list[FollowRequest | WatchRequest] = [
        *parse_requests(FollowRequest, arguments.follow),
        *parse_requests(WatchRequest, arguments.watch),
    ]
    for other in ("explore", "replay", "hang_after") if arguments.debug else ():
        if getattr(arguments, other) is not None:
            raise Error(f"--debug waits for you, which --{other.replace('_', '-')} cannot do")
    if arguments.coverage:
        arguments.coverage.open("a").close()  # This refuses a bad path before the program runs.
    invocation.tools[DebugKernels] = options
    invocation.environment.update([NO_PYOPENCL_CACHE])
    watched = 0

    def watch(reports: list[tuple[str, Any]]) -> None:
        nonlocal watched
        _show(news := [data for kind, data in reports if kind == DEBUGGING])
        watched += len(news)

    def conclude(outcome: Outcome) -> None:
        from aiocl._tools.debug import complaints

        reports = outcome.reported(DEBUGGING)
        _show(reports[watched:])
        unmet = list(complaints(requests, [data for tool, data in reports if tool == "searches"]))
        for complaint in unmet:
            outcome.fail(complaint)
        if is_killed := outcome.returncode < 0:
            say("the program was killed, so there are no results of a launch that had not ended")
        for tool, remark in {} if unmet or is_killed else _SILENCES.items():
            if options[tool] and all(tool != sender for sender, _ in reports):
                say(remark)
        if arguments.coverage:
            say(save_coverage(reports, arguments.coverage))

    invocation.watchers.append(watch)
    invocation.conclusions.append(conclude)


def _show(reports: list[Any]) -> None:
    for tool, text in reports:
        if tool in ("follow", *_SILENCES):
            say(text)
