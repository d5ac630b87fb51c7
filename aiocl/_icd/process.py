"""The settings that the ICD has in this process. They are filled in as it starts."""

import ctypes
from collections.abc import Sequence
from typing import Any

from aiocl._icd.tools import Tool


class Flags(ctypes.Structure):
    """Memory that is shared with the shim, whose `struct flags` explains the fields."""

    _fields_ = (("stopped", ctypes.c_int), ("interrupted", ctypes.c_int))


class Process:
    def __init__(self) -> None:
        self.embedded = False
        """Whether the shim started the interpreter, because the program is not Python."""
        self.flags = Flags()
        self.tools: Sequence[Tool] = ()
        self.arguments: dict[str, Any] = {}
        """The keyword arguments of `open_context`, as the tools have left them."""


PROCESS = Process()


def context_arguments() -> dict[str, Any]:
    """The devices and the semantics that the ICD offers here, as arguments of `open_context`.

    It is empty until this process has made an OpenCL call that reached aiocl.
    """
    return dict(PROCESS.arguments)
