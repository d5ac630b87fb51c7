"""Turns linked LLVM IR, in which every call is inlined, into the interpreter's bytecode.

The interpreter runs each instruction for many work-items at once, one in each *lane*. So the main
work here is to tell the values that are *uniform* (the same in every lane, and computed once) from
those that *vary*, and to order the code so that lanes which branch apart soon meet again.

`lower` does it all. For each kernel it translates the IR into a *graph* (`graph`), in which every
value is a node of 32 or 64 bits: vectors and structs are split up. Then the passes that `passes`
lists change the graph in place, and `emit` writes it out. docs/architecture.md says what each does.

The result is a `ProgramCode`, which is plain data and can be cached. It holds the program's
variables and a `KernelCode` for each kernel, which has `Bytecode` for one or two `Variant`s.
`initial_bytes` gives a variable's first contents once the variables have addresses, and
`disassemble` shows the bytecode as text. The `Symbols` of a checked kernel, or of one that is built
for debugging, say where its variables are and what its taps mean.

A program that cannot run here raises `LoweringError`. Its subclass `UnsupportedIR` means that the
optimiser may have caused the trouble, so that unoptimised IR is worth a try.
"""

from typing import TYPE_CHECKING

from aiocl._compiler.lowering.code import (
    Bytecode,
    Frame,
    Grouping,
    KernelCode,
    PrintArgument,
    ProgramCode,
    Variant,
)
from aiocl._compiler.lowering.errors import LoweringError, UnsupportedIR
from aiocl._compiler.lowering.symbols import Point, SourceType, SourceVariable, Symbols, TypeKind
from aiocl._model import load_on_demand

if TYPE_CHECKING:
    from aiocl._compiler.lowering.disassembly import disassemble
    from aiocl._compiler.lowering.graph import signed
    from aiocl._compiler.lowering.passes import lower
    from aiocl._compiler.lowering.variables import initial_bytes
else:
    # Code that is found in the cache runs without the passes.
    __getattr__ = load_on_demand(
        __name__,
        {
            "disassembly": ("disassemble",),
            "graph": ("signed",),
            "passes": ("lower",),
            "variables": ("initial_bytes",),
        },
    )

__all__ = [
    "Bytecode",
    "Frame",
    "Grouping",
    "KernelCode",
    "LoweringError",
    "Point",
    "PrintArgument",
    "ProgramCode",
    "SourceType",
    "SourceVariable",
    "Symbols",
    "TypeKind",
    "UnsupportedIR",
    "Variant",
    "disassemble",
    "initial_bytes",
    "lower",
    "signed",
]
