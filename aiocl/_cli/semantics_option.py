"""`aiocl run --semantics`."""

import argparse

from aiocl._cli.device_options import overruled_fields
from aiocl._cli.invocation import Invocation
from aiocl._model.profiles import SHIPPED, changed_fields, load_semantics
from aiocl._run.common import UseSemantics


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--semantics",
        metavar="PROFILE",
        help=f"behave like a driver: a TOML file, or one of {', '.join(SHIPPED)}",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.semantics is not None:
        semantics = load_semantics(arguments.semantics).replace(**overruled_fields(arguments))
        invocation.tools[UseSemantics] = changed_fields(semantics)
