"""Makes the region of a variable from its type."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.graph import Function, Region
from aiocl._core.bytecode import Byte, Storage
from aiocl._model import Scrutiny

DOUBTFUL = bytes([Byte.DOUBTFUL])
"""The pattern of memory whose type is not known."""
_LONGEST_PATTERN = 1 << 20


def region_of(
    storage: Storage, name: str, type_: ir.Type, align: int, function: Function
) -> Region:
    element = type_
    while element.kind is ir.Kind.ARRAY:
        element = element.member(0)[1]
    region = Region(storage, name, type_.size, element=0 if element is type_ else element.size)
    # Compilers mostly align a variable more than its type says, and much code relies on that.
    region.align = align if function.scrutiny is Scrutiny.STRICT else 0
    if function.scrutiny and storage >= Storage.LOCAL:
        is_short = element.size <= _LONGEST_PATTERN
        pattern = _pattern(element, function) if is_short else DOUBTFUL
        region.pattern = pattern if any(pattern) else b""
    return region


def find_named_members(body: ir.Body) -> set[tuple[str, int]]:
    """The struct and the position of each member that the code picks out."""
    picks = (one.operation for _, one in body.with_opcodes("getelementptr"))
    return {
        (pick.type.name, pick.operands[2].bits)
        for pick in picks
        if pick.type.kind is ir.Kind.STRUCT and len(pick.operands) > 2
        if isinstance(pick.operands[2], ir.Number)
    }


def _pattern(type_: ir.Type, function: Function) -> bytes:
    # A union's type is that of only one of its members, but all of them have its first byte.
    if type_.name.startswith("union."):
        return bytes([Byte.MEMBER]).ljust(type_.size, DOUBTFUL)[: type_.size]
    if type_.element is not None:
        filled = _pattern(type_.element, function) * type_.count
    elif type_.kind is ir.Kind.STRUCT:
        filled = b""
        for index, (offset, field) in enumerate(zip(type_.offsets, type_.fields, strict=True)):
            # Clang sometimes spells padding out as an array of bytes. Programmers spell it out too,
            # as a member that they never use. The first member's address needs no instruction.
            may_pad = index > 0 and (type_.name, index) not in function.named_members
            if function.scrutiny is Scrutiny.STRICT:
                may_pad &= field.kind is ir.Kind.ARRAY and field.size == field.count
            part = DOUBTFUL * field.size if may_pad else _pattern(field, function)
            filled = filled.ljust(offset, bytes([Byte.PADDING])) + part
    else:
        filled = bytes([Byte.MEMBER]) * type_.size
    return filled.ljust(type_.size, bytes([Byte.PADDING]))
