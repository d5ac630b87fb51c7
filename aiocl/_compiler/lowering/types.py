"""LLVM types, reduced to their layout on spir64."""

from collections.abc import Sequence
from functools import cache, cached_property

from aiocl._compiler.lowering.errors import UnsupportedIR


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


class Type:
    """A scalar, or an aggregate of `count` times `element`, or of `fields`."""

    def __init__(self, size: int, align: int, bits: int = 0) -> None:
        self.size = size
        self.align = align
        self.bits = bits
        """Of a scalar, or of each component of a vector."""
        self.is_float = False
        self.space = 0
        self.element: Type | None = None
        self.count = 1
        self.fields: list[tuple[int, Type]] = []

    def member(self, index: int) -> tuple[int, "Type"]:
        if self.element is None:
            return self.fields[index]
        return index * self.element.size, self.element

    @cached_property
    def leaves(self) -> list[tuple[int, int]]:
        """The offset and width in bits of each scalar; a value of the type is one node for each."""
        if self.element is not None:
            members = [self.member(i) for i in range(self.count)]
        elif self.bits:
            return [(0, self.bits)]
        else:
            members = self.fields
        return [(start + at, bits) for start, member in members for at, bits in member.leaves]


def _power_of_two_bytes(bits: int) -> int:
    return 1 << ((bits + 7) // 8 - 1).bit_length()


@cache
def integer(bits: int) -> Type:
    if bits > 64:
        raise UnsupportedIR(f"integers of {bits} bits are not supported")
    return Type(_power_of_two_bytes(bits), _power_of_two_bytes(bits), bits)


def _real(bits: int) -> Type:
    result = Type(bits // 8, bits // 8, bits)
    result.is_float = True
    return result


@cache
def pointer(space: int) -> Type:
    result = Type(8, 8, 64)
    result.space = space
    return result


@cache
def vector(element: Type, count: int) -> Type:
    size = _power_of_two_bytes(element.bits * count)
    result = Type(size, size, element.bits)
    result.is_float, result.element, result.count = element.is_float, element, count
    return result


def array(element: Type, count: int) -> Type:
    result = Type(element.size * count, element.align)
    result.element, result.count = element, count
    return result


def struct(fields: Sequence[Type], packed: bool) -> Type:
    result = Type(0, 1)
    for field in fields:
        align = 1 if packed else field.align
        result.fields.append((round_up(result.size, align), field))
        result.size = result.fields[-1][0] + field.size
        result.align = max(result.align, align)
    result.size = round_up(result.size, result.align)
    return result


SIMPLE = {
    "void": Type(0, 1),
    "half": _real(16),
    "float": _real(32),
    "double": _real(64),
    **{f"i{bits}": integer(bits) for bits in range(1, 65)},
}
