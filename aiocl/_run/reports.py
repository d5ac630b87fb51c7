"""How a command and the tools inside its program talk to each other.

The command names the `Tool` classes, their options and a file in one environment variable, which
every process of the program inherits. The tools append their reports to that file as lines of JSON.
"""

import contextlib
import json
import os
import pkgutil
import stat
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiocl._model import current_test, printable_lines
from aiocl._run.tools import Tool, ToolOptions

_VARIABLE = "AIOCL_RUN"
FAILURE = "failure"
"""The kind of report that `fail` sends."""
CAPTURED = "captured"
"""The kind of report that has a test, and a failure's message that pytest may have swallowed."""
LOSS = "loss"
"""The kind of report that stands for those that could not be written."""

# A process that cannot write a report marks the file's mode, which takes no room and no descriptor.
_MODE, _LOSS_MARK = stat.S_IRUSR | stat.S_IWUSR, stat.S_IXUSR

# It is read only once, so a program that later clears its environment keeps its tools.
_settings: dict[str, Any] = {"tools": {}, "reports": []}
_settings |= json.loads(os.environ.get(_VARIABLE) or "{}")

# In the command


def tool_environment(tools: ToolOptions, path: Path) -> dict[str, str]:
    """The variable that makes a program load these tools, and report to the file at `path`."""
    return {_VARIABLE: json.dumps({"tools": _by_name(tools), "reports": [str(path)]})}


def environment_without_reports() -> dict[str, str]:
    """The variable for a child that keeps this process's tools, but may fail without harm."""
    return {_VARIABLE: json.dumps({"tools": _settings["tools"]})}


@contextlib.contextmanager
def also_reporting(tools: ToolOptions, path: Path) -> Iterator[None]:
    """Meanwhile, new children load these tools too, and all reports also go to `path`."""
    before, inherited = dict(_settings), os.environ.get(_VARIABLE)
    _settings["tools"] = before["tools"] | _by_name(tools)
    _settings["reports"] = [*before["reports"], str(path)]
    os.environ[_VARIABLE] = json.dumps(_settings)
    try:
        yield
    finally:
        _settings.update(before)
        os.environ.pop(_VARIABLE, None)
        if inherited is not None:
            os.environ[_VARIABLE] = inherited


def _by_name(tools: ToolOptions) -> dict[str, object]:
    return {f"{tool.__module__}:{tool.__name__}": options for tool, options in tools.items()}


class ReportReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._position = 0

    def read(self) -> list[tuple[str, Any]]:
        """The kind and the data of each report since the last call, in the order of sending."""
        if self._path.stat().st_mode & _LOSS_MARK:
            say(message := "the program could not write all its reports, so the run fails")
            self._path.chmod(_MODE)
            return [*self._read_whole_lines(), (FAILURE, message), (LOSS, None)]
        return list(self._read_whole_lines())

    def _read_whole_lines(self) -> Iterator[tuple[str, Any]]:
        with self._path.open("rb") as file:
            file.seek(self._position)
            # A process that is still writing, or was killed, may have left half a line at the end.
            lines = [line for line in file if line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        for line in lines:
            with contextlib.suppress(ValueError):  # It runs on from a write that failed halfway.
                record = json.loads(line)
                yield record["kind"], record["data"]


# In the program


def inherited_tools() -> dict[type[Tool], Any]:
    return {pkgutil.resolve_name(name): options for name, options in _settings["tools"].items()}


def report(kind: str, data: Any) -> None:
    """Send JSON data to the commands above this process, if there are any."""
    deliver(kind, data)


def deliver(kind: str, data: Any) -> bool:
    """As `report`, but it tells whether any command has got the data."""
    was_sent = False
    for path in _settings["reports"]:
        line = json.dumps({"kind": kind, "data": data}) + "\n"
        try:  # A finaliser may get here, after Python has removed the built-in `open`.
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_APPEND), "wb") as file:
                file.write(line.encode())
            was_sent = True
        except FileNotFoundError:  # A daemon can outlive the command that started it.
            pass
        except OSError:
            os.chmod(path, _MODE | _LOSS_MARK)
    return was_sent


def fail(message: str) -> None:
    """Print a message, and make the exit status of `aiocl run` non-zero."""
    say(message)
    report(FAILURE, message)
    if test := current_test():
        report(CAPTURED, [test, message])


def say(message: str) -> None:
    """Print a message on standard error, marked as coming from aiocl."""
    print(f"aiocl: {printable_lines(message)}", file=sys.stderr, flush=True)
