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

Tools read what a launch did through `InterpretedLaunch`. The checks keep the device's bytes apart
from the host's, in memory that they make with `new_block` and `keep_with` a storage.
"""

from aiocl._devices.interpreter.artifact import DEFAULT_GROUP, PREFERRED_MULTIPLE
from aiocl._devices.interpreter.backend import InterpreterBackend
from aiocl._devices.interpreter.inspection import InterpretedLaunch
from aiocl._devices.interpreter.memory import keep_with, new_block

__all__ = [
    "DEFAULT_GROUP",
    "PREFERRED_MULTIPLE",
    "InterpretedLaunch",
    "InterpreterBackend",
    "keep_with",
    "new_block",
]
