"""Keeps the accesses to a private variable that Clang's own bounds check does not see.

That check only sees `array[index]`, and may skip a struct's last array. Where the optimiser can
tell that any other access overruns its variable, it deletes the access, and the mistake with it. So
the address of such a variable is passed to a function, `KEEP`, of which the optimiser knows
nothing. The lowering drops those calls, and still holds the variable in registers if all accesses
are in bounds.
"""

from typing import NamedTuple

from aiocl._compiler.ir import types
from aiocl._compiler.ir.editing import Edit
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.reader import Body
from aiocl._compiler.ir.types import Kind, Type
from aiocl._compiler.ir.values import (
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    type_in_memory,
)

KEEP = "__aiocl_keep"
_POINTER = types.pointer(0)


class _Pointee(NamedTuple):
    """What a pointer is known to lead to: a variable, or a part of one."""

    variable: str
    type: Type
    ends_struct: bool = False
    """An array there has no check if its length is 1, or if it comes from an older binary."""


def keep_private_accesses(module: Module) -> None:
    for function in module.functions():
        with Edit(function) as edit:
            _keep(function, edit)


def _keep(function: Function, edit: Edit) -> None:
    pointees = {
        name: _Pointee(name, type_)
        for _, attributes, name in function.parameters
        if (type_ := type_in_memory(attributes))
    }
    allocations = {}
    for position, (name, operation, _) in edit.body.with_opcodes("alloca"):
        allocations[name] = position
        pointees[name] = _Pointee(name, types.VOID if operation.operands else operation.type)
    kept = sorted(_unchecked_variables(edit.body, pointees))
    if not kept:
        return
    keep = function.module.declare(KEEP, types.VOID, [Parameter(_POINTER, {"captures": "none"})])
    keep.attributes = ["nounwind", "memory(argmem: readwrite)"]
    returns = [position for position, _ in edit.body.with_opcodes("ret")]
    for name in kept:
        call = Instruction("", Operation("call", (Global(_POINTER, KEEP), Local(_POINTER, name))))
        if name in allocations:
            edit.insert_after(allocations[name], call)
        else:
            edit.insert_before(edit.body.first_position(), call)
        for position in returns:
            edit.insert_before(position, call)


def _unchecked_variables(body: Body, pointees: dict[str, _Pointee]) -> set[str]:
    """The variables that some instruction could overrun without Clang's check noticing."""
    found = set()
    variables = {name: pointee.type for name, pointee in pointees.items()}
    for _, (result, operation, _) in body.involving_pointers(variables) if pointees else ():
        for index, operand in enumerate(operation.operands):
            if type(operand) is Local and (pointee := pointees.get(operand.name)):
                if operation.opcode == "getelementptr":
                    if part := _checked_part(operation, pointee):
                        pointees[result] = part
                        continue
                elif _stays_inside(operation, index, pointee.type):
                    continue
                found.add(pointee.variable)
    return found


def _checked_part(operation: Operation, whole: _Pointee) -> _Pointee | None:
    """The member or element that a `getelementptr` picks, if it cannot lie outside unnoticed."""
    if len(operation.operands) != 3 or operation.type != whole.type:
        return None
    _, step, index = operation.operands
    if not isinstance(step, Number) or step.bits:
        return None
    type_ = whole.type
    if type_.kind is Kind.STRUCT and isinstance(index, Number):
        is_last = index.bits == len(type_.fields) - 1
        return _Pointee(whole.variable, type_.fields[index.bits], is_last)
    if type_.kind is not Kind.ARRAY or whole.ends_struct:
        return None
    if isinstance(index, Number) and index.bits >= type_.count:  # Clang lets `&a[length]` pass
        return None
    return _Pointee(whole.variable, type_.member(0)[1])


def _stays_inside(operation: Operation, index: int, held: Type) -> bool:
    """Whether the access stays within the value of type `held` that operand `index` points to."""
    if operation.opcode == "load":
        return _fits(operation.type, held)
    if operation.opcode == "store":
        return index == 1 and _fits(operation.operands[0].type, held)
    if operation.callee.startswith(("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")):
        length = operation.operands[3]
        return isinstance(length, Number) and length.bits <= held.size
    if operation.argument_attributes and index:
        return type_in_memory(operation.argument_attributes[index - 1]) == held
    return False


def _fits(accessed: Type, held: Type) -> bool:
    if accessed is held or accessed == held:
        return True
    # A vector of three is accessed as one of four, and has the room for it.
    is_vector_of_three = held.kind is Kind.VECTOR and held.count == 3
    return is_vector_of_three and accessed == types.vector(held.member(0)[1], 4)
