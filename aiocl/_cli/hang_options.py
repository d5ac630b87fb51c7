"""`aiocl run --hang-after`."""

import argparse
import math

from aiocl._cli.hang_tool import ExplainHangs
from aiocl._cli.invocation import Invocation
from aiocl._model import Error


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--hang-after",
        type=float,
        metavar="SECONDS",
        help="if work is unfinished and none ends for this long, say why and end the program",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    seconds = arguments.hang_after
    if seconds is None:
        return
    if not 0 < seconds < math.inf:
        raise Error(f"--hang-after must be a positive number of seconds, not {seconds:g}")
    invocation.tools[ExplainHangs] = {"seconds": seconds}
