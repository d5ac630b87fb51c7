"""Marks where each private variable begins and ends, which inlining would hide.

Clang is asked to zero every variable at its declaration, and marks those stores. A small variable
keeps its zeros, so that sloppy code behaves the same in every run. A large one loses them, since
they take time. In a checked kernel a call of `DECLARED` follows, which says that the variable has
no value yet. A call of `ENDED` says that its function returns.
"""

from aiocl._compiler.ir import types
from aiocl._compiler.ir.declarations import VARIABLE
from aiocl._compiler.ir.editing import Edit
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.reader import Body
from aiocl._compiler.ir.values import (
    Attachments,
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    Value,
)

DECLARED = "__aiocl_declared"
RESULT_DECLARED = "__aiocl_result_declared"
"""The same for the memory that a function's `return` statements write to."""
ENDED = "__aiocl_ended"
_MOST_BYTES_ZEROED = 16
_POINTER, _I64 = types.pointer(0), types.integer(64)


def mark_lifetimes(module: Module, is_checked: bool) -> None:
    for function in module.functions():
        with Edit(function) as edit:
            if is_checked and function.is_defined:
                _mark_call(function, edit)
            for position, (_, zeroing, attachments) in edit.body.with_attachment("annotation"):
                pointer, size = zeroing.operands[1], _bytes_zeroed(zeroing)
                if size > _MOST_BYTES_ZEROED:
                    edit.replace(position)
                if is_checked and size and pointer.type is _POINTER:
                    edit.insert_after(position, _mark(module, DECLARED, pointer, size, attachments))


def _bytes_zeroed(zeroing: Operation) -> int:
    if zeroing.opcode == "store":
        return zeroing.operands[0].type.size
    # An event has no zero that `memset` could write, so Clang copies a constant to it.
    is_block = zeroing.callee.startswith(("llvm.memset.", "llvm.memcpy."))
    length = zeroing.operands[3] if is_block else None
    return length.bits if isinstance(length, Number) else 0


def _mark_call(function: Function, edit: Edit) -> None:
    """Mark the function's result, and the variables whose addresses could outlive it."""
    module, body = function.module, edit.body
    variables = {one.result: (at, one.operation.type) for at, one in body.with_opcodes("alloca")}
    returns = list(body.with_opcodes("ret"))
    # The mark takes the line of the `ret`, which is the brace at the function's end.
    end = returns[0][1].attachments if returns else {}
    for _, attributes, name in function.parameters:
        if isinstance(type_ := attributes.get("sret"), types.Type):
            mark = _mark(module, RESULT_DECLARED, Local(_POINTER, name), type_.size, end)
            edit.insert_before(body.first_position(), mark)
    escaping = _escaping(body, {name: type_ for name, (_, type_) in variables.items()})
    for name, (position, type_) in variables.items():
        variable = Local(_POINTER, name)
        if name == "retval":
            edit.insert_after(position, _mark(module, RESULT_DECLARED, variable, type_.size, end))
        elif name in escaping:
            edit.insert_after(position, _mark(module, DECLARED, variable, type_.size, {}))
            for at, _ in returns:
                edit.insert_before(at, _mark(module, ENDED, variable, type_.size, end))


def _escaping(body: Body, variables: dict[str, types.Type]) -> set[str]:
    """The variables whose addresses are used for anything but to load or store there."""
    owners, found = {name: name for name in variables}, set()
    # The store of an address into a variable must not be passed over.
    numbers = {
        name: type_ for name, type_ in variables.items() if type_.kind is not types.Kind.POINTER
    }
    for _, (result, operation, _) in body.involving_pointers(numbers) if variables else ():
        for index, operand in enumerate(operation.operands if operation.callee != VARIABLE else ()):
            if type(operand) is not Local or operand.name not in owners:
                continue
            if operation.opcode in ("getelementptr", "addrspacecast"):
                owners[result] = owners[operand.name]
            elif (operation.opcode, index) not in (("load", 0), ("store", 1)):
                found.add(owners[operand.name])
    return found


def _mark(module: Module, name: str, pointer: Value, size: int, beside: Attachments) -> Instruction:
    module.declare(name, types.VOID, [Parameter(_POINTER, {}), Parameter(_I64, {})])
    call = Operation("call", (Global(_POINTER, name), pointer, Number(_I64, size)))
    return Instruction("", call, {"dbg": beside["dbg"]} if "dbg" in beside else {})
