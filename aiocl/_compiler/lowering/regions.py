"""Makes the region of a variable from its type."""

from aiocl._compiler import ir
from aiocl._compiler.lowering.graph import Region
from aiocl._core.bytecode import Byte, Storage
from aiocl._model import Scrutiny

DOUBTFUL = bytes([Byte.DOUBTFUL])
"""The pattern of memory whose type is not known."""
_LONGEST_PATTERN = 1 << 20


def region_of(storage: Storage, name: str, type_: ir.Type, scrutiny: Scrutiny) -> Region:
    element = type_
    while element.kind is ir.Kind.ARRAY:
        element = element.member(0)[1]
    region = Region(storage, name, type_.size, element=0 if element is type_ else element.size)
    if scrutiny and storage >= Storage.LOCAL:
        pattern = _pattern(element) if element.size <= _LONGEST_PATTERN else DOUBTFUL
        region.pattern = pattern if any(pattern) else b""
    return region


def _pattern(type_: ir.Type) -> bytes:
    # A union's type is that of only one of its members.
    if type_.name.startswith("union."):
        return DOUBTFUL * type_.size
    if type_.element is not None:
        filled = _pattern(type_.element) * type_.count
    elif type_.kind is ir.Kind.STRUCT:
        filled = b""
        for offset, field in zip(type_.offsets, type_.fields, strict=True):
            # Clang sometimes spells padding out as an array of bytes.
            may_pad = field.kind is ir.Kind.ARRAY and field.size == field.count
            part = DOUBTFUL * field.size if may_pad else _pattern(field)
            filled = filled.ljust(offset, bytes([Byte.PADDING])) + part
    else:
        filled = bytes([Byte.MEMBER]) * type_.size
    return filled.ljust(type_.size, bytes([Byte.PADDING]))
