"""OpenCL C's built-in functions, such as `sin`, `vload4` and `barrier`.

Clang knows how the built-ins are declared, but has no code for them. They are written in OpenCL C,
in the .cl files here, on top of a few *primitives* that the interpreter provides (primitives.h).
When the package is built, `build` compiles them for every type and width, and stores each
function's IR under its symbol.

A compile includes `PRELUDE`, the header with the language's types and macros. A link passes the
symbols that its program lacks to `resolve`, and gets the IR of just those functions and of the ones
that they call.

Some built-ins have a second form for checked kernels, which tells the checks what it is doing.
"""

from aiocl._compiler.library.store import PRELUDE, math_functions, resolve

__all__ = ["PRELUDE", "math_functions", "resolve"]
