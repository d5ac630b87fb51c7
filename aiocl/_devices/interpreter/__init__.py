"""The built-in device, which runs kernels as bytecode on the host's processors.

`InterpreterBackend` allocates ordinary host memory (`memory`) and builds with aiocl's own compiler.
It turns each launch, copy or fill into a native job, which the scheduler runs on the caller's
thread or in its pool of workers.

A linked program is an `InterpreterExecutable`. To start a kernel, it plans how the work-items are
cut into `batches` and makes a `launch` of the bytecode. Afterwards it reads what the kernel has
`printed`, and puts any of its `faults` into words, with the lines that a `listing` quotes. These
modules need the lowering and the native interpreter, which are slow to load, so the first link
imports them on its own thread.

The backend's `printer` writes a launch's output on another thread, before the command ends.

Tools read what a launch did through `InterpretedLaunch`, and see a program as an
`InterpretedProgram`. `LaunchValues` finds a launch's variables, which `source_values` decodes. The
checks keep the device's bytes apart from the host's, in memory that they make with `new_block` and
`keep_with` a storage.
"""

from typing import TYPE_CHECKING

from aiocl._devices.interpreter.artifact import DEFAULT_GROUP, PREFERRED_MULTIPLE
from aiocl._devices.interpreter.backend import InterpreterBackend
from aiocl._devices.interpreter.inspection import InterpretedLaunch, InterpretedProgram
from aiocl._devices.interpreter.memory import keep_with, new_block
from aiocl._model import load_on_demand

if TYPE_CHECKING:
    from aiocl._devices.interpreter.listing import Listing
    from aiocl._devices.interpreter.source_values import (
        RAW,
        UNSET_TEXT,
        Part,
        element_of,
        member_named,
        number_in,
        padding_of,
        parts_between,
    )
    from aiocl._devices.interpreter.values import LaunchValues, Span
else:
    __getattr__ = load_on_demand(
        __name__,
        {
            "listing": ("Listing",),
            "source_values": (
                *("RAW", "UNSET_TEXT", "Part"),
                *("element_of", "member_named", "number_in", "padding_of", "parts_between"),
            ),
            "values": ("LaunchValues", "Span"),
        },
    )

__all__ = [
    "DEFAULT_GROUP",
    "PREFERRED_MULTIPLE",
    "RAW",
    "UNSET_TEXT",
    "InterpretedLaunch",
    "InterpretedProgram",
    "InterpreterBackend",
    "LaunchValues",
    "Listing",
    "Part",
    "Span",
    "element_of",
    "keep_with",
    "member_named",
    "new_block",
    "number_in",
    "padding_of",
    "parts_between",
]
