"""Completes a variable's first contents, once the program's variables have their addresses."""

from collections.abc import Sequence

from aiocl._compiler.lowering.code import Formula, Variable
from aiocl._compiler.lowering.folding import fold
from aiocl._compiler.lowering.graph import Node


def initial_bytes(variable: Variable, addresses: Sequence[int]) -> bytes:
    """The bytes that `variable` starts with. Any after these are zero."""
    data = bytearray(variable.data)
    for offset, size, formula in variable.computed:
        data += bytes(max(offset + size - len(data), 0))
        data[offset : offset + size] = _evaluate(formula, addresses).imm.to_bytes(size, "little")
    return bytes(data)


def _evaluate(formula: Formula, addresses: Sequence[int]) -> Node:
    op, bits, *operands = formula
    if op in ("const", "address"):
        return Node("const", bits, [], operands[0] if op == "const" else addresses[operands[0]])
    args = [_evaluate(operand, addresses) for operand in operands]
    if op == "select":
        return args[1] if args[0].imm else args[2]
    return Node("const", bits, [], fold(op, bits, args))
