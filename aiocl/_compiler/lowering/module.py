"""Splits a module's text into its variables, kernels and source locations."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from aiocl._compiler.lowering.code import Variable
from aiocl._compiler.lowering.syntax import Cursor, plain_name, unquote
from aiocl._compiler.lowering.types import Type

LOCAL_SPACE = 3
_FIELD = re.compile(r'\b(line|scope|inlinedAt|file|filename): (!?\d+|"[^"]*")')
_STRING = re.compile(r'"[^"]*"')
_KERNEL_NAME = re.compile(r' spir_kernel [^@]*(@"[^"]*"|@[^(]*)\(')


@dataclass
class KernelText:
    name: str
    header: str
    blocks: dict[str, list[str]]
    """Each block's instructions by its label, the entry first."""


class Module:
    def __init__(self, text: str, checkpoint: Callable[[], None]) -> None:
        self.kernels: list[KernelText] = []
        self.variables: list[Variable] = []
        self.variable_numbers: dict[str, int] = {}
        self.local_sizes: dict[str, int] = {}
        self._type_definitions: dict[str, str] = {}
        self._types: dict[str, Type] = {}
        self._metadata: dict[str, str] = {}
        self._locations: dict[str, tuple[str, int] | None] = {}
        definitions = self._split(text, checkpoint)
        shared = [line for line in definitions if not self._read_local(line)]
        self.variable_numbers = {self.cursor(line).next(): n for n, line in enumerate(shared)}
        for line in shared:
            checkpoint()
            self.variables.append(self._read_variable(line))

    def cursor(self, line: str = "") -> Cursor:
        return Cursor(self._type_definitions, self._types).start(line)

    def is_variable(self, name: str) -> bool:
        return name in self.variable_numbers or name in self.local_sizes

    def _split(self, text: str, checkpoint: Callable[[], None]) -> list[str]:
        definitions = []
        lines = iter(text.split("\n"))
        for line in lines:
            if line.startswith("!"):
                key, _, self._metadata[key] = line.partition(" = ")
            elif line.startswith("%"):
                key, _, self._type_definitions[key] = line.partition(" = type ")
            elif line.startswith("@") and not line.startswith("@llvm."):
                definitions.append(line)
            elif line.startswith("define "):
                checkpoint()
                body = list(iter(lines.__next__, "}"))
                if match := _KERNEL_NAME.search(line):
                    self.kernels.append(KernelText(plain_name(match[1]), line, _blocks(body)))
        return definitions

    def _read_local(self, line: str) -> bool:
        if f" addrspace({LOCAL_SPACE}) global " not in line[:400].partition('c"')[0]:
            return False
        cursor = self.cursor(line)
        cursor.at = cursor.tokens.index("global") + 1
        self.local_sizes[cursor.tokens[0]] = cursor.type().size
        return True

    def _read_variable(self, line: str) -> Variable:
        cursor = self.cursor(line)
        name, words = plain_name(cursor.next()), []
        while (word := cursor.next()) not in ("global", "constant", ""):
            words.append(word)
        type_ = cursor.type()
        data, pointers = bytearray(), []
        for offset, bits, value in () if "external" in words else cursor.constant(type_):
            if not isinstance(value, bytes):
                if value[1] in self.variable_numbers:
                    pointers.append((offset, self.variable_numbers[value[1]]))
                value = value[0].to_bytes((bits + 7) // 8, "little")
            data += bytes(offset - len(data)) + value
        rest = cursor.tokens[cursor.at :]
        align = int(rest[rest.index("align") + 1]) if "align" in rest else type_.align
        return Variable(name, type_.size, align, word == "global", bytes(data), tuple(pointers))

    def strings(self, header: str, key: str) -> list[str]:
        """The strings in the metadata that a kernel's header attaches under `key`."""
        match = re.search(rf"!{key} (!\d+)", header)
        found = _STRING.findall(self._metadata[match[1]]) if match else []
        return [unquote(text).decode(errors="replace") for text in found]

    def _fields(self, key: str) -> dict[str, str]:
        return dict(_FIELD.findall(self._metadata.get(key, "")))

    def location(self, key: str) -> tuple[str, int] | None:
        """The file and line of a `!dbg` attachment."""
        if key not in self._locations:
            fields = self._fields(key)
            if fields.get("line", "0") == "0":  # merged code, or a trap's stand-in function
                found = self.location(fields["inlinedAt"]) if "inlinedAt" in fields else None
            else:
                found = self._file(fields.get("file") or fields["scope"]), int(fields["line"])
            self._locations[key] = found
        return self._locations[key]

    def _file(self, key: str) -> str:
        known = self._locations.get(f"file of {key}")
        if known is None:
            fields = self._fields(key)
            if "filename" in fields:
                known = unquote(fields["filename"]).decode(errors="surrogateescape"), 0
            else:
                known = self._file(fields.get("file") or fields["scope"]), 0
            self._locations[f"file of {key}"] = known
        return known[0]


def _blocks(body: list[str]) -> dict[str, list[str]]:
    blocks: dict[str, list[str]] = {}
    current = blocks.setdefault("", []) if body[0].startswith(" ") else []
    lines = iter(body)
    for line in lines:
        if line.startswith("  switch "):
            parts = [line]
            while not parts[-1].startswith("  ]"):
                parts.append(next(lines))
            current.append(" ".join(parts))
        elif line.startswith(" "):
            if not line.startswith("    #dbg"):
                current.append(line)
        elif line and not line.startswith(";"):
            end = line.index('"', 1) + 1 if line.startswith('"') else line.index(":")
            current = blocks["%" + line[:end]] = []
    return blocks
