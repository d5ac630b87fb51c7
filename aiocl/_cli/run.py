"""Run an OpenCL program, unmodified, on aiocl.

A group of options is a module of this package with `add_arguments(parser)` and
`prepare(arguments, invocation)`, which edits the `Invocation`. To act inside the program's process,
it adds a subclass of `Tool` to `invocation.tools`. If none of its options is given, it must leave
the invocation alone, because a run with no options at all does not even load the groups.
"""

import argparse
import functools

from aiocl._cli import (
    check_options,
    debug_options,
    device_options,
    explore_option,
    fault_option,
    hang_options,
    profile_option,
    semantics_option,
    sources_option,
    trace_option,
    verbose_option,
)
from aiocl._cli.command_argument import add_command_argument
from aiocl._cli.plain_run import run_program

OPTIONS = (
    device_options,
    check_options,
    debug_options,
    semantics_option,
    explore_option,
    fault_option,
    trace_option,
    hang_options,
    profile_option,
    sources_option,
    verbose_option,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for module in OPTIONS:
        module.add_arguments(parser)
    add_command_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    edits = (functools.partial(module.prepare, arguments) for module in OPTIONS)
    return run_program(arguments.command, edits)
