"""The outline of a module of IR as Clang prints it: its symbols, their uses, and metadata.

This is all that checking and linking need. Instructions are the lowering's to read.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

KERNEL_TWIN = "__clang_ocl_kern_imp_"
REFERENCE = re.compile(r'c"[^"]*"|@("[^"]*"|[-\w$.]+)')
_LINKAGE = re.compile(r"(?:private|internal|available_externally|linkonce|weak|extern_weak)\w*")
_ATTACHMENT = re.compile(r"!([\w.]+) !(\d+)")
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_ESCAPE = re.compile(rb"\\(\\|[0-9A-F]{2})")
_LINE_CHUNK = 1 << 17


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(eq=False)
class Symbol:
    """A function or variable. `uses` has, for each symbol it names, the index of each line."""

    module: "Module"
    name: str
    index: int
    is_function: bool
    is_defined: bool
    linkage: str
    length: int = 0
    uses: dict[str, list[int]] = field(default_factory=dict)

    @property
    def header(self) -> str:
        return self.module.lines[self.index]

    @property
    def is_kernel(self) -> bool:
        return self.is_function and " spir_kernel " in self.header.partition("@")[0]

    @property
    def is_local(self) -> bool:
        return self.linkage in ("private", "internal")

    @property
    def is_plain_inline(self) -> bool:
        return self.linkage == "available_externally" and not self.is_kernel

    @property
    def place(self) -> Place:
        return self.module.place(self.index)


class Module:
    def __init__(self, name: str, ir: str, checkpoint: Callable[[], None]) -> None:
        self.name = name
        self.lines: list[str] = []
        self.symbols: dict[str, Symbol] = {}
        self.types: dict[str, str] = {}
        self.attribute_groups: list[int] = []
        self._first_node = 0
        self._function: Symbol | None = None
        for chunk in line_chunks(ir):
            checkpoint()
            start = len(self.lines)
            self.lines += chunk
            if not self._first_node:
                self._scan(chunk, start)

    def _scan(self, lines: list[str], start: int) -> None:
        for index, line in enumerate(lines, start):
            if self._function is not None:
                if "@" in line:
                    _note_uses(self._function, line, index)
                elif line == "}":
                    self._function.length = index - self._function.index
                    self._function = None
            elif line.startswith(("define ", "declare ")):
                self._add_function(line, index)
            elif line.startswith("@"):
                self._add_variable(line, index)
            elif line.startswith("%"):
                name, _, body = line.partition(" = type ")
                self.types[name] = body
            elif line.startswith("attributes "):
                self.attribute_groups.append(index)
            elif line.startswith("!0 = "):
                self._first_node = index
                return

    def _add_function(self, line: str, index: int) -> None:
        keyword, _, rest = line.partition(" ")
        symbol = self._add(line, index, rest, is_function=True, is_defined=keyword == "define")
        if symbol.is_defined:
            self._function = symbol

    def _add_variable(self, line: str, index: int) -> None:
        rest = line.partition(" = ")[2]
        symbol = self._add(
            line, index, rest, is_function=False, is_defined=not rest.startswith("extern")
        )
        if "@" in rest:
            _note_uses(symbol, rest, index)

    def _add(self, line: str, index: int, rest: str, is_function: bool, is_defined: bool) -> Symbol:
        name = next(REFERENCE.finditer(line))[1]
        linkage = match[0] if (match := _LINKAGE.match(rest)) else "external"
        symbol = self.symbols[name] = Symbol(self, name, index, is_function, is_defined, linkage)
        return symbol

    def attachments(self, index: int) -> dict[str, str]:
        """The metadata attached to a line, as references such as "!12"."""
        return {name: f"!{number}" for name, number in _ATTACHMENT.findall(self.lines[index])}

    def node(self, reference: str) -> str:
        return self.lines[self._first_node + int(reference[1:])].partition(" = ")[2]

    def items(self, reference: str) -> list[str]:
        """The elements of a tuple node."""
        text = self.node(reference).partition("{")[2][:-1]
        return re.findall(r'!"[^"]*"|[^,\s][^,]*', text)

    def fields(self, reference: str) -> dict[str, str]:
        """The fields of a debug node."""
        return dict(_FIELD.findall(self.node(reference)))

    def place(self, index: int) -> Place:
        """Where in the source a line of IR comes from."""
        reference = self.attachments(index).get("dbg")
        if reference is None:
            return Place(self.name, 0)
        node = self.fields(reference)
        line = int(node.get("line", 0))
        while "file" not in node:
            node = self.fields(node["scope"])
        return Place(unquote(self.fields(node["file"])["filename"]), line)


def unquote(text: str) -> str:
    """The text of a name or string of the IR, quoted or not."""

    def character(match: re.Match[bytes]) -> bytes:
        return b"\\" if match[1] == b"\\" else bytes([int(match[1], 16)])

    data = text.removeprefix("!").strip('"').encode()
    return _ESCAPE.sub(character, data).decode(errors="surrogateescape")


def source_name(symbol: str) -> str:
    """What the programmer calls a symbol."""
    name = unquote(symbol).removeprefix(KERNEL_TWIN).removeprefix("\x01")
    if mangled := re.match(r"_ZL?(\d+)", name):
        return name[mangled.end() :][: int(mangled[1])]
    return name


def parameter_texts(function: Symbol) -> list[str]:
    """Each parameter of a function's header, with its attributes and name."""
    text = function.header.partition(f"@{function.name}(")[2]
    parameters, depth, start = [], 0, 0
    for match in re.finditer(r'"[^"]*"|[(),]', text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth < 0 or (depth == 0 and match[0] == ","):
            parameters.append(text[start : match.start()].strip())
            start = match.end()
        if depth < 0:
            break
    return [parameter for parameter in parameters if parameter]


def _note_uses(user: Symbol, text: str, index: int) -> None:
    for match in REFERENCE.finditer(text):
        if match[1]:
            user.uses.setdefault(match[1], []).append(index)


def line_chunks(text: str) -> Iterator[list[str]]:
    """Lines, a few thousand at a time, so that other threads get the GIL in between."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _LINE_CHUNK)
        end = len(text) if end < 0 else end
        yield text[start:end].split("\n")
        start = end + 1
