"""`aiocl run --semantics`."""

import argparse
from typing import Any

from aiocl._cli.invocation import Invocation
from aiocl._icd import Tool
from aiocl._model import Semantics
from aiocl._model.profiles import SHIPPED, changed_fields, load_semantics


class UseSemantics(Tool):
    """Its options are the fields themselves, so the program need not find the profile's file."""

    def configure(self, arguments: dict[str, Any]) -> None:
        arguments["semantics"] = Semantics(**self.options)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--semantics",
        metavar="PROFILE",
        help=f"behave like a driver: a TOML file, or one of {', '.join(SHIPPED)}",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.semantics is not None:
        invocation.tools[UseSemantics] = changed_fields(load_semantics(arguments.semantics))
