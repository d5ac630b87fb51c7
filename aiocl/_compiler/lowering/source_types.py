"""Reads the types of the source's variables from Clang's descriptions of them."""

import math
import re

from aiocl._compiler import ir
from aiocl._compiler.lowering.symbols import SourceType, TypeKind

_ENCODINGS = {
    "DW_ATE_float": TypeKind.FLOAT,
    "DW_ATE_signed": TypeKind.SIGNED,
    "DW_ATE_signed_char": TypeKind.SIGNED,
    "DW_ATE_boolean": TypeKind.BOOL,
}
_SPACES = {"0": "private ", "1": "global ", "2": "constant ", "3": "local "}
_HANDLE = re.compile(r"opencl_(\w+?)(?:_[rw][ow])?_t")
_LONGEST_NAME = 200
_Key = tuple[str, int]
"""The reference to a description, or "" for void; and how many of an array's lengths to skip."""


class SourceTypes:
    """Numbers types at once, and reads them later, since a struct may point to itself."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._numbers: dict[_Key, int] = {}
        self._keys: list[_Key] = []

    def number(self, reference: str, skipped: int = 0) -> int:
        if (key := (reference, skipped)) not in self._numbers:
            self._numbers[key] = len(self._keys)
            self._keys.append(key)
        return self._numbers[key]

    def table(self) -> tuple[SourceType, ...]:
        return tuple(self._read(*key) for key in self._keys)  # Reading one may add more keys.

    def _record(self, reference: str) -> ir.DebugRecord | None:
        return ir.DebugRecord(self._module, reference) if reference else None

    def _read(self, reference: str, skipped: int) -> SourceType:
        self._module.checkpoint()
        name, record = self._name(reference, skipped), self._record(reference)
        labels: tuple[tuple[int, str], ...] = ()
        while record and _tag(record) in (
            "typedef",
            "const",
            "volatile",
            "restrict",
            "atomic",
            "enumeration",
        ):
            if _tag(record) == "enumeration" and "elements" in record:
                values = record.items("elements").records()
                labels = tuple((value.number("value"), value.text("name")) for value in values)
            record = self._record(reference := _base(record))
        if record is None or "DIFlagFwdDecl" in record.flags():
            return SourceType(name, TypeKind.OPAQUE, 0)
        size, tag = record.number("size") // 8, _tag(record)
        if _handle_name(record):
            return SourceType(name, TypeKind.OPAQUE, size)
        if tag == "pointer":
            return SourceType(name, TypeKind.POINTER, size, self.number(_base(record)))
        if tag == "array":
            lengths = _lengths(record)
            is_last = skipped == len(lengths) - 1
            element = self.number(_base(record)) if is_last else self.number(reference, skipped + 1)
            kind = TypeKind.VECTOR if "DIFlagVector" in record.flags() else TypeKind.ARRAY
            size //= math.prod(lengths[:skipped]) or 1
            return SourceType(name, kind, size, element, lengths[skipped])
        if tag in ("structure", "union"):
            members = tuple(
                (_own_name(member), member.number("offset") // 8, self.number(_base(member)))
                for member in (record.items("elements").records() if "elements" in record else ())
            )
            kind = TypeKind.UNION if tag == "union" else TypeKind.STRUCT
            return SourceType(name, kind, size, members=members)
        if "encoding" not in record:
            return SourceType(name, TypeKind.OPAQUE, size)
        kind = _ENCODINGS.get(record.keyword("encoding"), TypeKind.UNSIGNED)
        return SourceType(name, kind, size, labels=labels)

    def _name(self, reference: str, skipped: int) -> str:
        """As a cast would spell it. C puts the outer parts of a type nearest to the middle."""
        before, middle = "", ""
        record = self._record(reference)
        while skipped and record and _tag(record) != "array":
            record = record.record("baseType")
        while record and len(middle) < _LONGEST_NAME:
            tag = _tag(record)
            if name := _handle_name(record) or _own_name(record):
                keyword = {"structure": "struct ", "union": "union ", "enumeration": "enum "}
                return _spelled(f"{before}{keyword.get(tag, '')}{name}", middle)
            if tag == "pointer":
                before, middle = _SPACES.get(record.keyword("dwarfAddressSpace"), ""), f"*{middle}"
            elif tag == "array" and "DIFlagVector" in record.flags():
                element = self._name(_base(record), 0)
                return _spelled(f"{before}{element}{_lengths(record)[0]}", middle)
            elif tag == "array":
                middle = f"({middle})" if middle.startswith("*") else middle
                middle += "".join(f"[{length}]" for length in _lengths(record)[skipped:])
                skipped = 0
            elif tag in ("const", "volatile"):
                before += f"{tag} "
            elif tag not in ("restrict", "atomic"):
                return _spelled(f"{before}{tag.replace('structure', 'struct')}", middle)
            record = self._record(_base(record))
        return _spelled(f"{before}void", middle)


def _spelled(base: str, middle: str) -> str:
    return f"{base} {middle}" if middle[:1] in ("*", "(") else base + middle


def _tag(record: ir.DebugRecord) -> str:
    return record.keyword("tag").removeprefix("DW_TAG_").removesuffix("_type")


def _base(record: ir.DebugRecord) -> str:
    return record.reference("baseType") if "baseType" in record else ""


def _own_name(record: ir.DebugRecord) -> str:
    return record.text("name") if "name" in record else ""


def _lengths(array: ir.DebugRecord) -> list[int]:
    return [max(one.number("count"), 0) for one in array.items("elements").records()]


def _handle_name(record: ir.DebugRecord) -> str:
    """Clang describes an image, a sampler or an event as a pointer with no address space."""
    if _tag(record) != "pointer" or "dwarfAddressSpace" in record or "baseType" not in record:
        return ""
    found = _HANDLE.fullmatch(_own_name(record.record("baseType")))
    return f"{found[1]}_t" if found else ""
