"""The instruction set, and the numbers that the compiler and the interpreter agree on.

Lowering turns a kernel into bytecode, and the interpreter runs it. Both take everything that they
must agree on from here. `instructions` is the table of instructions, from which the opcodes, the
handlers, the verifier's rules and the disassembler's names all follow. `layout` says how memory
and faults are described.

This package is pure Python, so the child process that lowers a large kernel loads no native code.
"""

from aiocl._core.bytecode.instructions import (
    ATOMICS,
    CHUNK,
    COMMUTATIVE,
    FLOAT_ATOMICS,
    FOLDS,
    FUSED_PAIRS,
    GEOMETRY,
    INSTRUCTIONS,
    MATH,
    MAX_LANES,
    MAX_OPERANDS,
    MEMBER_SHAPES,
    NOTE_ARGUMENTS,
    OPCODES,
    OPERATIONS,
    PATTERNS,
    TESTS,
    VECTOR,
    WINDOW,
)
from aiocl._core.bytecode.layout import (
    PRINT_CAPACITY,
    FaultKind,
    Mode,
    Note,
    Storage,
    tagged_start,
)

__all__ = [
    "ATOMICS",
    "CHUNK",
    "COMMUTATIVE",
    "FLOAT_ATOMICS",
    "FOLDS",
    "FUSED_PAIRS",
    "GEOMETRY",
    "INSTRUCTIONS",
    "MATH",
    "MAX_LANES",
    "MAX_OPERANDS",
    "MEMBER_SHAPES",
    "NOTE_ARGUMENTS",
    "OPCODES",
    "OPERATIONS",
    "PATTERNS",
    "PRINT_CAPACITY",
    "TESTS",
    "VECTOR",
    "WINDOW",
    "FaultKind",
    "Mode",
    "Note",
    "Storage",
    "tagged_start",
]
