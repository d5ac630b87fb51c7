"""The settings that the ICD has in this process. They are filled in as it starts."""

import ctypes
from collections.abc import Sequence

from aiocl._run import Tool


class Flags(ctypes.Structure):
    """Memory that is shared with the shim, whose `struct flags` explains the fields."""

    _fields_ = (("last_thread", ctypes.c_ulong), ("stopped", ctypes.c_int))


class Process:
    def __init__(self) -> None:
        self.embedded = False
        """Whether the shim started the interpreter, because the program is not Python."""
        self.flags = Flags()
        self.tools: Sequence[Tool] = ()
        self.handle_tools: Sequence[Tool] = ()


PROCESS = Process()
