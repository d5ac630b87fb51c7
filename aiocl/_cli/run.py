"""Run an OpenCL program, unmodified, on aiocl.

A group of options is a module of this package with `add_arguments(parser)` and
`prepare(arguments, invocation)`, which edits the `Invocation`. To act inside the program's process,
it adds a subclass of `Tool` to `invocation.tools`.
"""

import argparse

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
from aiocl._cli.advice import ReportMissingDevice, explain_missing_device
from aiocl._cli.invocation import Invocation, add_command_argument, exit_like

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
    invocation = Invocation(
        arguments.command, {ReportMissingDevice: {}}, conclusions=[explain_missing_device]
    )
    with invocation.cleanup:
        for module in OPTIONS:
            module.prepare(arguments, invocation)
        if invocation.runner:
            status = invocation.runner(invocation)
        else:
            status = invocation.conclude(invocation.run())
    return exit_like(status)
