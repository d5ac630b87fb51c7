"""The settings that the ICD has in this process. They are filled in as it starts."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from aiocl._icd.tools import Tool


class Flags(ctypes.Structure):
    """Memory that is shared with the shim, whose `struct flags` explains the fields."""

    _fields_ = (("stopped", ctypes.c_int), ("interrupted", ctypes.c_int))


@dataclass
class Process:
    embedded: bool = False
    """Whether the shim started the interpreter, because the program is not written in Python."""
    flags: Flags = field(default_factory=Flags)
    tools: Sequence[Tool] = ()
    arguments: dict[str, Any] = field(default_factory=dict)
    """The keyword arguments of `open_context`, as the tools have left them."""


PROCESS = Process()


def context_arguments() -> dict[str, Any]:
    """The devices and the semantics that the ICD offers here, as arguments of `open_context`.

    It is empty until this process has made an OpenCL call that reached aiocl.
    """
    return dict(PROCESS.arguments)
