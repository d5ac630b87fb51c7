"""Run an OpenCL program, unmodified, on aiocl.

A group of options is a module of this package with `add_arguments(parser)` and
`prepare(arguments, launch)`, which edits the `Launch`. To reach into the program's process it
adds a subclass of `aiocl._icd.tools.Tool` to `launch.tools`.
"""

import argparse

from aiocl._cli import (
    check_options,
    device_options,
    explore_option,
    fault_option,
    hang_options,
    profile_option,
    semantics_option,
    trace_option,
    verbose_option,
)
from aiocl._cli.advice import NoteUse, explain_missing_device
from aiocl._cli.invocation import Launch, add_command_argument, exit_like

OPTIONS = (
    device_options,
    check_options,
    semantics_option,
    explore_option,
    fault_option,
    trace_option,
    hang_options,
    profile_option,
    verbose_option,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for module in OPTIONS:
        module.add_arguments(parser)
    add_command_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    launch = Launch(arguments.command, {NoteUse: {}}, conclusions=[explain_missing_device])
    with launch.cleanup:
        for module in OPTIONS:
            module.prepare(arguments, launch)
        status = launch.runner(launch) if launch.runner else launch.conclude(launch.run())
    return exit_like(status)
