"""`aiocl run --fault`."""

from __future__ import annotations

import argparse
import re
from typing import TYPE_CHECKING, Any

from aiocl._cli.invocation import Invocation
from aiocl._run import Tool

if TYPE_CHECKING:
    from aiocl._tools import ContextView

_FORMS = (
    "fail-allocation:N, fail-build:N or fail-command:N, each with an optional :CODE;"
    " delay-build:N:SECONDS; delay-command:N:SECONDS; lose-device:N"
)
_NTH = r":(?P<nth>[1-9]\d{0,17})"
_PATTERNS = (
    rf"(?P<method>fail-(allocation|build|command)){_NTH}(:(?P<code>-[1-9]\d{{0,8}}))?",
    rf"(?P<method>delay-(build|command)){_NTH}:(?P<seconds>\d{{1,9}}(\.\d*)?|\.\d+)",
    rf"(?P<method>lose-device){_NTH}",
)
_TYPES = {"nth": int, "code": int, "seconds": float}


class InjectFaults(Tool):
    def context_opened(self, view: ContextView) -> None:
        from aiocl._explore import Faults

        faults = Faults(view)
        for method, arguments in self.options["faults"]:
            getattr(faults, method)(**arguments)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fault",
        type=_fault,
        action="append",
        metavar="KIND:N",
        help=f"make the Nth of something go wrong in each context: {_FORMS}",
    )


def prepare(arguments: argparse.Namespace, invocation: Invocation) -> None:
    if arguments.fault:
        invocation.tools[InjectFaults] = {"faults": arguments.fault}


def _fault(text: str) -> tuple[str, dict[str, Any]]:
    for pattern in _PATTERNS:
        if match := re.fullmatch(pattern, text.lower().replace("_", "-")):
            parts = {name: part for name, part in match.groupdict().items() if part}
            method = parts.pop("method").replace("-", "_")
            return method, {name: _TYPES[name](part) for name, part in parts.items()}
    raise argparse.ArgumentTypeError(f"{text!r} is none of {_FORMS}")
