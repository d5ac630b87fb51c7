"""Turns a kernel's bytecode into machine code for this processor, by way of C.

The interpreter runs each instruction for a whole batch, and stores every result. Native code runs
the instructions between two barriers, a *phase*, for a *slab* of up to 32 lanes at a time, with the
values in the processor's registers. The interpreter still runs the prologue, starts each batch and
phase, and puts every fault into words. docs/architecture.md has the design.

`steps` reads the bytecode, `phases` cuts it up, and `lockstep` finds the kernels that must stay on
the interpreter. `spacings` guesses which accesses are blocks of memory. `control`, `operations` and
`accesses` write the C, in the terms of `registers` and the two headers, and `source` joins it.
A `NativeBuild` finds the result in the cache, or has the bundled Clang compile it.
"""

from aiocl._compiler.clang import Supervisor
from aiocl._compiler.native.build import NativeBuild, NativeCode, NativeRequest

__all__ = ["NativeBuild", "NativeCode", "NativeRequest", "Supervisor"]
