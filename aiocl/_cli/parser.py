"""The command's parser, which is put together from those of the subcommands."""

import argparse
import functools
import importlib
from collections.abc import Callable
from typing import Any

from aiocl._model import release

COMMANDS = (
    "run",
    "info",
    "compare",
    "profiles",
    "probe",
    "trace",
    "disassemble",
    "icd-dir",
)


class _PrintVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print("aiocl", release())
        parser.exit()


def parse(words: list[str]) -> Callable[[], int]:
    """What the words ask for, as a function that returns the exit status."""
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--version", action=_PrintVersion, nargs=0, help="show aiocl's version")
    parser = argparse.ArgumentParser(
        "aiocl", description="Run and examine OpenCL programs.", parents=[common]
    )
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"{__package__}.{name.replace('-', '_')}")
        summary = (module.__doc__ or "").partition("\n")[0]
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, parents=[common], allow_abbrev=False
        )
        module.add_arguments(subparser)
        subparser.set_defaults(main=module.main)
    arguments = parser.parse_args(words, argparse.Namespace(words=words))
    return functools.partial(arguments.main, arguments)
