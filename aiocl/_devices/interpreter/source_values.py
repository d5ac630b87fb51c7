"""Reads a value out of its bytes by its type in the source, and names the parts of a variable."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from aiocl._compiler import SourceType, TypeKind
from aiocl._model import np

Data = Sequence[int]
"""Bytes, with -1 for each that has no value yet. It may end before the value does."""
UNSET_TEXT = "<unset>"
RAW = -1
"""Stands for the type of bytes that are only a part of a number, or that have no known type."""
_DEEPEST = 12
_LISTS = (TypeKind.VECTOR, TypeKind.ARRAY)


class Part(NamedTuple):
    """A variable, a member or an element."""

    name: str
    type: int
    address: int
    size: int


def number_in(data: bytes, kind: int) -> tuple[Any, str]:
    """The value of a scalar that is no pointer, and its text."""
    if kind == TypeKind.FLOAT and len(data) in (2, 4, 8):
        real = np.frombuffer(data, f"f{len(data)}")[0]
        return float(real), str(real)  # NumPy gives the fewest digits that this type needs.
    number = int.from_bytes(data, "little", signed=kind == TypeKind.SIGNED)
    return (
        (bool(number), str(bool(number)).lower())
        if kind == TypeKind.BOOL
        else (number, str(number))
    )


class Decoder:
    """Decodes one value, of which it shows at most `budget` scalars."""

    def __init__(
        self,
        types: Sequence[SourceType],
        data: Data,
        budget: int,
        pointer_text: Callable[[int, SourceType], str],
    ) -> None:
        self._types, self._data, self._budget = types, data, budget
        self._pointer_text = pointer_text

    def decode(self, number: int, at: int = 0, depth: int = 0) -> tuple[Any, str]:
        type_ = self._types[number]
        data = self._data[at : at + type_.size]
        if data and max(data) < 0:
            self._budget -= 1
            return None, UNSET_TEXT
        if type_.kind in (*_LISTS, TypeKind.STRUCT, TypeKind.UNION):
            return self._whole(type_, at, depth)
        self._budget -= 1
        if len(data) < type_.size or min(data, default=-1) < 0:
            return None, "..." if len(data) < type_.size else UNSET_TEXT
        if type_.kind in (TypeKind.POINTER, TypeKind.OPAQUE):
            text = self._pointer_text(int.from_bytes(bytes(data), "little"), type_)
            return text, text
        value, text = number_in(bytes(data), type_.kind)
        return value, next((label for named, label in type_.labels if named == value), text)

    def _whole(self, type_: SourceType, start: int, depth: int) -> tuple[Any, str]:
        values: dict[Any, Any] = {}
        texts = []
        for index, (name, offset, inner) in enumerate(members_of(self._types, type_)):
            is_spent = self._budget <= 0 and type_.kind != TypeKind.VECTOR
            if is_spent or depth > _DEEPEST or start + offset >= len(self._data):
                texts.append("...")
                break
            value, text = self.decode(inner, start + offset, depth + 1)
            if type_.kind in _LISTS or name:
                values[name or index] = value
            else:  # The members of a struct or union that has no name count as the outer one's.
                values |= value or {}
            texts.append(f"{name} = {text}" if name else text)
        self._budget -= not texts
        if type_.kind == TypeKind.VECTOR:
            return tuple(values.values()), f"({', '.join(texts)})"
        whole = list(values.values()) if type_.kind == TypeKind.ARRAY else values
        return whole, f"{{{', '.join(texts)}}}"


def members_of(types: Sequence[SourceType], type_: SourceType) -> Iterator[tuple[str, int, int]]:
    """The name, offset and type of each. An element has no name."""
    yield from type_.members
    for index in range(type_.length):
        yield "", index * types[type_.element].size, type_.element


def element_of(types: Sequence[SourceType], whole: Part, index: int) -> Part:
    """`whole` may also be a pointer, with the address that it holds."""
    type_ = types[whole.type]
    size, suffix = types[type_.element].size, f"[{index}]"
    if type_.kind == TypeKind.VECTOR:
        suffix = f".{'xyzw'[index]}" if type_.length <= 4 else f".s{index:x}"
    return Part(whole.name + suffix, type_.element, whole.address + index * size, size)


def _member(types: Sequence[SourceType], whole: Part, name: str, offset: int, inner: int) -> Part:
    return Part(
        whole.name + (name and f".{name}"), inner, whole.address + offset, types[inner].size
    )


def member_named(types: Sequence[SourceType], whole: Part, wanted: str) -> Part | None:
    for name, offset, inner in types[whole.type].members:
        member = _member(types, whole, name, offset, inner)
        if found := member if name == wanted else not name and member_named(types, member, wanted):
            return found
    return None


def parts_between(
    types: Sequence[SourceType], whole: Part, low: int, high: int, is_float: bool, depth: int = 0
) -> Iterator[Part]:
    """The largest parts that lie between two addresses. `is_float` chooses among a union's."""
    type_, end = types[whole.type], whole.address + whole.size
    low, high = max(low, whole.address), min(high, end)
    if low >= high:
        return
    if type_.kind == TypeKind.VECTOR:  # Nothing need store the padding of one with 3 components.
        end = whole.address + type_.length * types[type_.element].size
    is_whole = low == whole.address and high >= end
    members = [_member(types, whole, *member) for member in type_.members]
    if type_.kind == TypeKind.UNION and members:
        fits = (
            (m.size >= high - whole.address, _holds_floats(types, m.type) == is_float, -m.size)
            for m in members
        )
        members = [max(zip(fits, members, strict=True), key=lambda pair: pair[0])[1]]
    elif is_whole:
        yield whole
        return
    elif type_.kind in _LISTS and (size := types[type_.element].size):
        first, last = (low - whole.address) // size, (high - 1 - whole.address) // size
        members = [element_of(types, whole, i) for i in range(first, min(last + 1, type_.length))]
    if depth > _DEEPEST or not (members or type_.kind in _LISTS):
        yield bytes_of(whole, low, high)
        return
    for member in members:
        yield from parts_between(types, member, low, high, is_float, depth + 1)


def padding_of(types: Sequence[SourceType], number: int) -> bytes:
    """A flag for each byte of the type, or of an array's element, that no member has."""
    type_ = types[number]
    if type_.kind == TypeKind.ARRAY:
        return padding_of(types, type_.element)
    if type_.kind != TypeKind.STRUCT or not type_.size:
        return b"\0"
    flags = bytearray(b"\1") * type_.size
    for _, offset, inner in type_.members:
        pattern, size = padding_of(types, inner), types[inner].size
        flags[offset : offset + size] = pattern * (size // len(pattern))
    return bytes(flags)


def bytes_of(whole: Part, low: int, high: int) -> Part:
    first, last = low - whole.address, high - 1 - whole.address
    which = f"byte {first}" if first == last else f"bytes {first} to {last}"
    return Part(f"{which} of {whole.name}", RAW, low, high - low)


def _holds_floats(types: Sequence[SourceType], number: int) -> bool:
    while types[number].kind in _LISTS:
        number = types[number].element
    return types[number].kind == TypeKind.FLOAT
