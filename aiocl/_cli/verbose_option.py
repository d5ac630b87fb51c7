"""`aiocl run --verbose`."""

import argparse

from aiocl._cli.invocation import Launch
from aiocl._icd.tools import Tool, say
from aiocl._model import Error, ErrorCode


class ExplainRefusals(Tool):
    def call_refused(self, function: str, error: Error) -> None:
        code = f"CL_{error.code.name}" if isinstance(error.code, ErrorCode) else error.code
        say(f"{function} returns {code}: {error}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="say why each call that fails does so"
    )


def prepare(arguments: argparse.Namespace, launch: Launch) -> None:
    if arguments.verbose:
        launch.tools[ExplainRefusals] = {}
