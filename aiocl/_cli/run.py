"""Run an OpenCL program, unmodified, on aiocl.

A group of options is a module of this package with `add_arguments(parser)` and
`prepare(arguments, launch)`, which edits the `Launch`. To reach into the program's process it
adds a subclass of `aiocl._icd.tools.Tool` to `launch.tools`.
"""

import argparse
import importlib
from types import ModuleType

from aiocl._cli.launch import Launch, add_command_argument, exit_like

OPTIONS = (
    "device_options",
    "check_options",
    "semantics_option",
    "explore_option",
    "fault_option",
    "trace_option",
    "hang_options",
    "profile_option",
    "verbose_option",
)


def _option_modules() -> list[ModuleType]:
    return [importlib.import_module(f"aiocl._cli.{name}") for name in OPTIONS]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for module in _option_modules():
        module.add_arguments(parser)
    add_command_argument(parser)


def main(arguments: argparse.Namespace) -> int:
    launch = Launch(arguments.command)
    with launch.cleanup:
        for module in _option_modules():
            module.prepare(arguments, launch)
        outcome = launch.runner(launch) if launch.runner else launch.run()
    return exit_like(outcome)
