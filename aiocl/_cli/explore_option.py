"""`aiocl run --explore` and `--replay`."""

import argparse
import functools

from aiocl._cli.invocation import Invocation
from aiocl._cli.repeating import add_timeout_argument
from aiocl._model import Error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("exploration")
    group.add_argument(
        "--explore",
        type=int,
        metavar="N",
        help="run up to N times under legal semantics and schedules, and explain the first failure",
    )
    group.add_argument(
        "--quirks", action="store_true", help="also try what drivers do against the specification"
    )
    group.add_argument("--seed", type=int, help="try other runs (default: 0)")
    add_timeout_argument(group)
    group.add_argument("--replay", metavar="TOKEN", help="repeat a run that --explore reported")


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.explore is None and (arguments.quirks or arguments.seed is not None):
        raise Error("--quirks and --seed go with --explore")
    given = [f"--{name}" for name in ("explore", "replay") if getattr(arguments, name) is not None]
    if not given:
        if arguments.timeout is not None:
            raise Error("--timeout goes with --explore or --replay")
        return
    if arguments.semantics is not None:
        given.append("--semantics")
    if len(given) > 1:
        raise Error(f"{' and '.join(given)} each choose the semantics; give one of them")

    from aiocl._cli import exploring  # It is imported late because it loads the runtime.

    if arguments.replay is not None:
        invocation.runner = functools.partial(exploring.replay, arguments)
    elif arguments.explore < 1:
        raise Error(f"--explore needs at least 1 run, not {arguments.explore}")
    else:
        invocation.runner = functools.partial(exploring.explore, arguments)
