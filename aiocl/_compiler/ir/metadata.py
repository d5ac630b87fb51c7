"""Reads metadata: the facts about kernels and types, and the source line of each instruction."""

import re
from typing import NamedTuple

from aiocl._compiler.ir.module import Function, Module, Symbol
from aiocl._compiler.ir.parser import Parser
from aiocl._compiler.ir.reader import Body
from aiocl._compiler.ir.spelling import read_text
from aiocl._compiler.ir.values import Number, Value

_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')


def _definition(module: Module, reference: str) -> str:
    return module.unread_metadata[int(reference[1:])].partition(" = ")[2]


class MetadataList:
    """A node such as `!{i32 16, !"name", !7}`, sorted into texts, constants and references."""

    def __init__(self, module: Module, reference: str) -> None:
        self._module = module
        self.texts: list[str] = []
        self.values: list[Value] = []
        self._references: list[str] = []
        parser = Parser(module.structs, _definition(module, reference).partition("{")[2])
        while (token := parser.peek()) != "}":
            if token.startswith('!"'):
                self.texts.append(read_text(parser.take()))
            elif token.startswith("!") or token == "null":
                self._references.append(parser.take())
            else:
                self.values.append(parser.typed_value())

    @property
    def numbers(self) -> list[int]:
        return [value.bits for value in self.values if isinstance(value, Number)]

    def item(self, index: int) -> "MetadataList":
        return MetadataList(self._module, self._references[index])

    def record(self, index: int) -> "DebugRecord":
        return DebugRecord(self._module, self._references[index])

    def records(self) -> list["DebugRecord"]:
        return [DebugRecord(self._module, reference) for reference in self._references]


class DebugRecord:
    """A node with named fields, such as `!DILocation(line: 3, scope: !6)`."""

    def __init__(self, module: Module, reference: str) -> None:
        self._module = module
        self._fields: dict[str, str] = dict(_FIELD.findall(_definition(module, reference)))

    def __contains__(self, field: str) -> bool:
        return self._fields.get(field, "null") != "null"

    def number(self, field: str) -> int:
        """LLVM leaves out a field that is 0."""
        return int(self._fields.get(field, 0))

    def text(self, field: str) -> str:
        return read_text(self._fields[field])

    def keyword(self, field: str) -> str:
        return self._fields.get(field, "")

    def flags(self) -> list[str]:
        return self.keyword("flags").split(" | ")

    def reference(self, field: str) -> str:
        return self._fields[field]

    def record(self, field: str) -> "DebugRecord":
        return DebugRecord(self._module, self._fields[field])

    def items(self, field: str) -> MetadataList:
        return MetadataList(self._module, self._fields[field])


class Place(NamedTuple):
    """A line of the source. `line` is 0 where only the file is known."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class Places:
    """Finds, and remembers, where in the source each `dbg` attachment of a module points."""

    def __init__(self, module: Module) -> None:
        self._module = module
        self._places: dict[str, Place | None] = {}
        self._files: dict[str, str] = {}
        self._functions: dict[str, str] = {}

    def find(self, reference: str) -> Place | None:
        if reference not in self._places:
            self._places[reference] = self._read(reference) if reference else None
        return self._places[reference]

    def call_of(self, reference: str) -> tuple[str, str]:
        """The function that a place is in, and the reference to its call, or "" in a kernel."""
        record = self._with_line(reference)
        if record is None:
            return "", ""
        caller = record.reference("inlinedAt") if "inlinedAt" in record else ""
        # A kernel only calls a twin of the same name, which has its code.
        if caller and "inlinedAt" not in (outer := DebugRecord(self._module, caller)):
            caller = "" if self.function_of(outer) == self.function_of(record) else caller
        return self.function_of(record), caller

    def scope_of(self, reference: str) -> tuple[str, str]:
        """The block or function that a place is in, and the call that has inlined it, if any."""
        record = self._with_line(reference) if reference else None
        if record is None or "name" in record:
            return "", ""
        return record.reference("scope"), record.keyword("inlinedAt")

    def function_of(self, record: DebugRecord) -> str:
        """The name of the function that a location or a scope is in, or ""."""
        if "name" in record or "scope" not in record:
            return record.text("name") if "name" in record else ""
        scope = record.reference("scope")
        if scope not in self._functions:
            while "name" not in record and "scope" in record:
                record = record.record("scope")
            self._functions[scope] = record.text("name") if "name" in record else ""
        return self._functions[scope]

    def _with_line(self, reference: str) -> DebugRecord | None:
        record = DebugRecord(self._module, reference)
        # Code that the optimiser has merged has no line, and nor has a trap. Its call site may.
        while not record.number("line"):
            if "inlinedAt" not in record:
                return None
            record = record.record("inlinedAt")
        return record

    def _read(self, reference: str) -> Place | None:
        if (record := self._with_line(reference)) is None:
            return None
        line = record.number("line")
        scope = record.reference("file" if "file" in record else "scope")
        if scope not in self._files:
            while "filename" not in record:
                record = record.record("file" if "file" in record else "scope")
            self._files[scope] = record.text("filename")
        return Place(self._files[scope], line)


def place_of(symbol: Symbol, position: int | None = None) -> Place:
    """Where a symbol is defined, or where its instruction at `position` comes from."""
    if isinstance(symbol, Function):
        holder = symbol if position is None else Body(symbol)[position]
        if place := Places(symbol.module).find(holder.attachments.get("dbg", "")):
            return place
    return Place(symbol.module.name, 0)
