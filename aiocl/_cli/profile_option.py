"""`aiocl run --profile` and `--disassemble`."""

from __future__ import annotations

import argparse
import fnmatch
import functools
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from aiocl._cli.invocation import Launch, Outcome
from aiocl._icd.tools import Tool, report, say

if TYPE_CHECKING:
    from aiocl._host import Context
    from aiocl._icd.handles import Handle
    from aiocl._tools.line_profile import Profiler

_COUNTS, _LISTING = "line counts", "disassembly"


class CountLines(Tool):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._profilers: dict[Context, Profiler] = {}

    def context_opened(self, context: Context) -> None:
        from aiocl._host import view_of
        from aiocl._tools.line_profile import Profiler

        self._profilers[context] = Profiler(view_of(context))

    def context_closed(self, context: Context, error: Exception | None) -> None:
        from aiocl._host import view_of

        if profiler := self._profilers.pop(context, None):
            for kernel in list(profiler.kernels.values()):
                report(_COUNTS, view_of(context).locked(kernel.as_json))

    def process_exited(self) -> None:
        for context in list(self._profilers):
            self.context_closed(context, None)


class Disassemble(Tool):
    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._seen: set[object] = set()

    def object_created(self, handle: Handle) -> None:
        from aiocl._icd.objects import KernelHandle

        if isinstance(handle, KernelHandle):
            kernel = handle.kernel
            if fnmatch.fnmatchcase(kernel.name, self.options["pattern"]):
                listing = kernel.disassemble()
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


def prepare(arguments: argparse.Namespace, launch: Launch) -> None:
    if arguments.profile:
        launch.tools[CountLines] = {}
        launch.conclusions.append(_print_counts)
    if arguments.disassemble is not None:
        launch.tools[Disassemble] = {"pattern": arguments.disassemble}
        launch.conclusions.append(functools.partial(_print_listings, arguments.disassemble))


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
