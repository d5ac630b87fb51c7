"""Starts a part of the compiler in a Python of its own."""

import sys
from pathlib import Path

_SCRIPT = "import sys; sys.path.append(sys.argv.pop(1)); from {} import serve; serve()"


def command_to_serve(module: str) -> list[str] | None:
    """One that calls the module's `serve`, or None if this program has no Python to start."""
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    root = str(Path(__file__).parents[2])
    inherited = "E" * sys.flags.ignore_environment + "B" * sys.dont_write_bytecode
    return [sys.executable, f"-SP{inherited}", "-c", _SCRIPT.format(module), root]
