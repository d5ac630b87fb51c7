"""How `aiocl run` and the tools inside its program talk to each other.

The command names the `Tool` classes, their options and a file in one environment variable, which
every process of the program inherits. The tools append their reports to that file as lines of JSON.
"""

import json
import os
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from aiocl._icd.tools import HostProcess, Tool
from aiocl._model import printable_lines

_VARIABLE = "AIOCL_RUN"
FAILURE = "failure"
"""The kind of report that `fail` sends."""

# In the command


def tool_environment(tools: Mapping[type[Tool], Mapping[str, Any]], path: Path) -> dict[str, str]:
    """The variable that makes the ICD load these tools, and report to the file at `path`."""
    named = {f"{tool.__module__}:{tool.__name__}": options for tool, options in tools.items()}
    return {_VARIABLE: json.dumps({"tools": named, "reports": str(path)})}


def environment_without_reports() -> dict[str, str]:
    """The variable for a child that keeps this process's tools, but may fail without harm."""
    return {_VARIABLE: json.dumps({"tools": _settings().get("tools", {})})}


def read_reports(path: Path) -> list[tuple[str, Any]]:
    """The kind and the data of each report, in the order in which they were sent."""
    # A process that was killed may have left half a line at the end.
    records = map(json.loads, path.read_text().split("\n")[:-1])
    return [(record["kind"], record["data"]) for record in records]


# In the program


def load_tools(process: HostProcess) -> list[Tool]:
    named = _settings().get("tools", {})
    return [pkgutil.resolve_name(name)(options, process) for name, options in named.items()]


def report(kind: str, data: Any) -> None:
    """Send JSON data to the `aiocl run` above this process, if there is one."""
    if path := _settings().get("reports"):
        line = json.dumps({"kind": kind, "data": data}) + "\n"
        try:
            with open(path, "ab", buffering=0) as file:
                file.write(line.encode())
        except FileNotFoundError:  # A daemon can outlive the command that started it.
            pass


def fail(message: str) -> None:
    """Print a message, and make the exit status of `aiocl run` non-zero."""
    say(message)
    report(FAILURE, message)


def say(message: str) -> None:
    """Print a message on standard error, marked as coming from aiocl."""
    print(f"aiocl: {printable_lines(message)}", file=sys.stderr, flush=True)


def _settings() -> dict[str, Any]:
    settings: dict[str, Any] = json.loads(os.environ.get(_VARIABLE, "{}"))
    return settings
