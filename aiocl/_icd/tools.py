"""The seam between `aiocl run` and the driver inside the program that it runs.

The command names `Tool` classes and their options in an environment variable. The driver of each
process makes one of each and calls its hooks; tools answer through a file of JSON lines.
"""

from __future__ import annotations

import json
import os
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aiocl._host import Context
    from aiocl._icd.handles import Handle
    from aiocl._model import Error

_VARIABLE = "AIOCL_RUN"
FAILURE = "failure"


class Tool:
    """The part of an `aiocl run` option that lives in the driver. Hooks run on any thread."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.options = options

    def configure(self, arguments: dict[str, Any]) -> None:
        """Edit the keyword arguments of `open_context`. Runs once, as the driver starts.

        `arguments["device"]` is the list of devices that the platform offers, and
        `arguments["semantics"]` must stay a `Semantics`.
        """

    def context_opened(self, context: Context) -> None: ...

    def context_closed(self, context: Context, error: Exception | None) -> None:
        """`error` is what leaving the context's block raised."""

    def object_created(self, handle: Handle) -> None:
        """Runs inside the program's call, so the stack shows where the object was made."""

    def call_refused(self, function: str, error: Error) -> None:
        """An entry point is about to return an error code."""

    def interrupted(self) -> None:
        """Ctrl-C came during a wait, or a signal is ending a C program. No work is stopped yet."""

    def process_exiting(self, unreleased: Sequence[Handle]) -> None:
        """Runs before the remaining contexts are stopped, unless the process dies abruptly."""

    def process_exited(self) -> None:
        """Runs last, once every context has closed."""


def report(kind: str, data: Any) -> None:
    """Sends JSON data to the `aiocl run` above this process, if there is one."""
    if path := _settings().get("reports"):
        line = json.dumps({"kind": kind, "data": data}) + "\n"
        try:
            with open(path, "ab", buffering=0) as file:
                file.write(line.encode())
        except FileNotFoundError:  # a daemon can outlive the command that started it
            pass


def fail(message: str) -> None:
    """Prints a message, and makes the exit status of `aiocl run` non-zero."""
    say(message)
    report(FAILURE, message)


def say(message: str) -> None:
    print(f"aiocl: {message}", file=sys.stderr, flush=True)


def tool_environment(tools: Mapping[type[Tool], Mapping[str, Any]], path: Path) -> dict[str, str]:
    """The variable that makes drivers load these tools and report to the file at `path`."""
    named = {f"{tool.__module__}:{tool.__name__}": options for tool, options in tools.items()}
    return {_VARIABLE: json.dumps({"tools": named, "reports": str(path)})}


def unreported() -> dict[str, str]:
    """The variable for a child that keeps this process's tools, but whose failures are its own."""
    return {_VARIABLE: json.dumps({"tools": _settings().get("tools", {})})}


def read_reports(path: Path) -> list[tuple[str, Any]]:
    # A process that was killed may have left half a line at the end.
    records = map(json.loads, path.read_text().split("\n")[:-1])
    return [(record["kind"], record["data"]) for record in records]


def load_tools() -> list[Tool]:
    named = _settings().get("tools", {})
    return [pkgutil.resolve_name(name)(options) for name, options in named.items()]


def _settings() -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(os.environ.get(_VARIABLE, "{}"))
    return settings
