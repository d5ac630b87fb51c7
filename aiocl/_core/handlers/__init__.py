"""The native functions that carry out the bytecode's instructions, one *handler* for each opcode.

Most handlers are a loop over the lanes of a batch, which the C compiler vectorises. They are
generated from the table in `bytecode` by the templates in `_core/handlers`, and each template is
compiled once for each instruction set of the processor: `arithmetic_baseline`, `arithmetic_avx2`
and so on. `load_handlers` imports the best set that this processor runs, or the one that
`AIOCL_ISA` names.
"""

from aiocl._core.handlers.choice import load_handlers

__all__ = ["load_handlers"]
