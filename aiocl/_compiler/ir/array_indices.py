"""Adds what a message needs to each of Clang's checks of an array's index.

Clang writes a check like this, and then the access:

      %ok = icmp ult i64 %index, 4
      br i1 %ok, label %cont, label %trap
    trap:
      call void @llvm.ubsantrap(i8 18)
      unreachable
    cont:
      %element = getelementptr [4 x i32], ptr %array, i64 0, i64 %index

The trap gets the array's name and length as metadata, which costs nothing at run time. A checked
kernel may have to go on after a bad index, so there the trap gives way to a call of `INDEX`. That
returns 0, or for a bad index a distance that takes the element out of all memory.
"""

from collections.abc import Callable
from functools import cache, partial

from aiocl._compiler.ir import types
from aiocl._compiler.ir.editing import Edit, add_metadata
from aiocl._compiler.ir.metadata import MetadataList
from aiocl._compiler.ir.module import Function, Module, Parameter
from aiocl._compiler.ir.names import variable_name
from aiocl._compiler.ir.reader import Body
from aiocl._compiler.ir.types import Kind
from aiocl._compiler.ir.values import (
    Attachments,
    Expression,
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    Value,
)

INDEX = "__aiocl_index"
_ATTACHMENT = "aiocl.array"
_I64 = types.integer(64)
_CASTS = ("sext", "zext", "sub")  # of the index, which may come before the access


def describe_indices(module: Module, is_checked: bool) -> None:
    describe = cache(partial(add_metadata, module))
    for function in module.functions():
        if traps := function.uses.get("llvm.ubsantrap"):
            with Edit(function) as edit:
                order = [position for block in edit.body.blocks().values() for position in block]
                ranks = {position: rank for rank, position in enumerate(order)}
                for rank in map(ranks.__getitem__, traps):
                    _describe(function, edit, order[rank - 1 : rank + 6], describe, is_checked)


def array_of(module: Module, attachments: Attachments) -> tuple[str, int]:
    """The name and the length of the array that a check is for. Either may be unknown: "" or 0."""
    if _ATTACHMENT not in attachments:
        return "", 0
    described = MetadataList(module, attachments[_ATTACHMENT])
    return described.texts[0], described.numbers[0]


def _describe(
    function: Function,
    edit: Edit,
    positions: list[int],
    describe: Callable[[str, int], str],
    is_checked: bool,
) -> None:
    body, (branch_at, trap_at, _, *following) = edit.body, positions
    branch = body[branch_at]
    if branch.operation.opcode != "br" or "nosanitize" not in branch.attachments:
        return  # The program has called the trap itself.
    is_good, onward, _ = branch.operation.operands
    if isinstance(is_good, Number) and is_good.bits:
        return
    access_at = next((at for at in following if body[at].operation.opcode not in _CASTS), trap_at)
    access = body[access_at]
    index, length = _index_and_length(body, is_good, access.operation)
    described = {_ATTACHMENT: describe(_array_name(body, access.operation), length)}
    if not is_checked:
        trap = body[trap_at]
        edit.replace(trap_at, trap._replace(attachments={**trap.attachments, **described}))
        return
    function.module.declare(INDEX, _I64, [Parameter(is_good.type, {}), Parameter(_I64, {})])
    distance = Local(_I64, edit.new_name())
    call = Operation("call", (Global(types.pointer(0), INDEX), is_good, index), _I64)
    place = {"dbg": branch.attachments["dbg"]} if "dbg" in branch.attachments else {}
    edit.replace(
        branch_at,
        Instruction(distance.name, call, place | described),
        Instruction(
            "", Operation("br", (onward,)), place | {"nosanitize": branch.attachments["nosanitize"]}
        ),
    )
    if access.operation.opcode == "getelementptr":
        element = Local(access.operation.operands[0].type, edit.new_name())
        moved = Operation("getelementptr", (element, distance), types.integer(8))
        edit.replace(
            access_at,
            access._replace(result=element.name),
            Instruction(access.result, moved, access.attachments),
        )


def _index_and_length(body: Body, is_good: Value, access: Operation) -> tuple[Value, int]:
    test = body.definition(is_good.name) if isinstance(is_good, Local) else None
    if test is not None and test.opcode == "icmp" and isinstance(test.operands[1], Number):
        return test.operands[0], test.operands[1].bits
    # Clang has made the test itself, since the index is a constant.
    if access.type.kind is Kind.ARRAY and access.operands[-1].type == _I64:
        return access.operands[-1], access.type.count
    return Number(_I64, 0), 0


def _array_name(body: Body, access: Operation) -> str:
    """Follow the access back to a member of a struct, or else to a variable."""
    pointer = access.operands[access.opcode == "store"] if access.operands else None
    if isinstance(pointer, Local) and access.opcode in ("load", "store"):
        return ""  # The element's address was a constant, and this is some other access.
    while isinstance(pointer, Local | Expression):
        if isinstance(pointer, Expression):
            pointer = pointer.operation.operands[0]
            continue
        made = body.definition(pointer.name)
        if made is None or made.opcode == "alloca" or _picks_member(made):
            return variable_name(pointer)
        if made.opcode not in ("getelementptr", "load", "addrspacecast"):
            break
        pointer = made.operands[0]
    return variable_name(pointer) if isinstance(pointer, Global) and access.opcode != "call" else ""


def _picks_member(operation: Operation) -> bool:
    return operation.type.kind is Kind.STRUCT and len(operation.operands) == 3
