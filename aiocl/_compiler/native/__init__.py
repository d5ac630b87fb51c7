"""Turns a kernel's bytecode into machine code for this processor, by way of C.

The interpreter runs each instruction for a whole batch, and stores every result. Native code runs
the instructions between two barriers, a *phase*, for a *slab* of up to 32 lanes at a time, with the
values in the processor's registers. The interpreter still runs the prologue, starts each batch and
phase, and puts every fault into words. docs/architecture.md has the design.

`steps` reads the bytecode, `phases` cuts it up, and `lockstep` finds the kernels that must stay on
the interpreter. `spacings` guesses which accesses are blocks of memory. `control`, `operations` and
`accesses` write the C, in the terms of `registers` and the two headers, and `source` joins it.
`build` has the bundled Clang compile it, usually inside a `CompilerProcess`.
"""

from typing import TYPE_CHECKING

from aiocl._compiler.native.request import NativeCode, NativeRequest, cache_native, cached_native
from aiocl._model import load_on_demand

if TYPE_CHECKING:
    from aiocl._compiler.native.build import compile_native
    from aiocl._compiler.native.process import CompilerProcess
else:
    # A program whose native code is in the cache needs neither of these.
    __getattr__ = load_on_demand(
        __name__, {"build": ("compile_native",), "process": ("CompilerProcess",)}
    )

__all__ = [
    "CompilerProcess",
    "NativeCode",
    "NativeRequest",
    "cache_native",
    "cached_native",
    "compile_native",
]
