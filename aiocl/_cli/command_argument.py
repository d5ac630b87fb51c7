"""The argument that names the program to run."""

import argparse
from typing import Any


class _Command(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, words: Any, option: str | None = None) -> None:
        namespace.command = words[1:] if words[:1] == ["--"] else words
        if not namespace.command:
            parser.error("name a program to run, after --")


def add_command_argument(parser: argparse.ArgumentParser) -> None:
    """Takes the rest of the command line as `arguments.command`."""
    parser.usage = "%(prog)s [options] -- PROGRAM [ARGUMENT ...]"
    parser.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        action=_Command,
        metavar="PROGRAM",
        help="any program that uses OpenCL, with its arguments",
    )
