"""`aiocl run --verbose`."""

import argparse

from aiocl._cli.invocation import Invocation
from aiocl._model import Error, code_name
from aiocl._run import Tool, say


class ExplainRefusals(Tool):
    def call_refused(self, function: str, error: Error) -> None:
        say(f"{function} returns {code_name(error.code)}: {error}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-v", "--verbose", action="store_true", help="say why each call that fails does so"
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.verbose:
        invocation.tools[ExplainRefusals] = {}
