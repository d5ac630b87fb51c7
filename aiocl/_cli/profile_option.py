"""`aiocl run --profile` and `--disassemble`."""

from __future__ import annotations

import argparse
import fnmatch
import functools
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from aiocl._cli.invocation import Invocation, Outcome
from aiocl._model import Error
from aiocl._run import HostProcess, NewKernel, Tool, report, say
from aiocl._run.common import CollectingTool

if TYPE_CHECKING:
    from aiocl._tools import ContextView

_COUNTS, _LISTING = "line counts", "disassembly"


class CountLines(CollectingTool):
    gives_way_to = frozenset({"line_profile"})

    def context_opened(self, view: ContextView) -> None:
        from aiocl._tools.line_profile import Profiler

        profiler = Profiler(view)

        def send_counts() -> None:
            for kernel in profiler.kernels.values():
                report(_COUNTS, kernel.as_json())

        self.collect_at_end(view, send_counts)


class Disassemble(Tool):
    def __init__(self, options: Mapping[str, Any], process: HostProcess) -> None:
        super().__init__(options, process)
        self._seen: set[object] = set()

    def kernel_created(self, kernel: NewKernel) -> None:
        if fnmatch.fnmatchcase(kernel.name, self.options["pattern"]):
            try:
                listing = kernel.disassemble()
            except Error:  # It is an installed driver's kernel, which has no bytecode.
                return
            if hash(listing) not in self._seen:
                self._seen.add(hash(listing))
                report(_LISTING, listing)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile", action="store_true", help="count instructions for each line of each kernel"
    )
    parser.add_argument(
        "--disassemble",
        metavar="KERNEL",
        help="show the bytecode of kernels so named; * is any text",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.profile:
        invocation.tools[CountLines] = {}
        invocation.conclusions.append(_print_counts)
    if arguments.disassemble is not None:
        invocation.tools[Disassemble] = {"pattern": arguments.disassemble}
        invocation.conclusions.append(functools.partial(_print_listings, arguments.disassemble))


def _print_listings(pattern: str, outcome: Outcome) -> None:
    listings = dict.fromkeys(outcome.reported(_LISTING))
    if listings:
        print("\n\n".join(listings), file=sys.stderr)
    else:
        say(f"the program made no kernel called {pattern!r}")


def _print_counts(outcome: Outcome) -> None:
    from aiocl._tools.line_profile import format_profile, merged

    kernels = merged(outcome.reported(_COUNTS))
    say("instructions by source line, each counted once for every work-item that ran it")
    print(format_profile(kernels), file=sys.stderr)
