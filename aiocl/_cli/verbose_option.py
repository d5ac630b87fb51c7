"""`aiocl run --verbose`."""

import argparse

from aiocl._cli.invocation import Invocation
from aiocl._model import Error, ErrorCode
from aiocl._run import Tool, say


class ExplainRefusals(Tool):
    def call_refused(self, function: str, error: Error) -> None:
        code = f"CL_{error.code.name}" if isinstance(error.code, ErrorCode) else error.code
        say(f"{function} returns {code}: {error}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="say why each call that fails does so"
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.verbose:
        invocation.tools[ExplainRefusals] = {}
