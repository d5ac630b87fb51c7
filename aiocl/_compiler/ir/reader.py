"""Reads the text that Clang prints: a module's outline at once, and its large parts on demand."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Literal

from aiocl._compiler.ir.module import Contents, Function, Module, Parameter, Variable
from aiocl._compiler.ir.parser import SIMPLE_TYPES, Parser
from aiocl._compiler.ir.spelling import NAME, read_name, write_name
from aiocl._compiler.ir.types import LABEL, Kind, Type
from aiocl._compiler.ir.values import Attachments, Instruction, Local, Operation

LINES_PER_STEP = 4096
"""Work on many lines goes in steps, so that it can be cancelled and other threads get the GIL."""
_CHARACTERS_PER_STEP = 1 << 17
_LINKAGES = frozenset(
    {"private", "internal", "available_externally", "linkonce", "linkonce_odr", "weak", "weak_odr"}
    | {"common", "appending", "extern_weak"}
)
_VARIABLE = re.compile(rf"@({NAME}) = ((?:\S+ )*?)(global|constant|alias|ifunc) ")
_REFERENCE = re.compile(rf'@({NAME})|"[^"]*"')
_TYPE_MARK = re.compile(r'"[^"]*"|[][<>{}() ]')
_NESTING = {**dict.fromkeys("[<{(", 1), **dict.fromkeys("]>})", -1)}
_ONE_TOKEN_TYPE = r"(\w+|ptr addrspace\(\d\)|<\d+ x \w+>)"
_PLAIN_ACCESS = re.compile(
    rf"  (?:%[\w.]+ = load|store) (?!ptr %){_ONE_TOKEN_TYPE}(?: [-+%\w.]+)?, ptr %([\w.]+), ",
    re.ASCII,
)
_CONTINUATION = ("   ", "  ]")  # of a switch, which has a line for each case


def read_module(text: str, name: str = "", checkpoint: Callable[[], None] = lambda: None) -> Module:
    """Read a module's outline. `name` and `checkpoint` are stored in the `Module`."""
    module, lines = Module(name, checkpoint), _split_lines(text, checkpoint)
    structs, at = _Structs(), 0
    while at < len(lines) and not lines[at].startswith("!0 = "):
        line, at = lines[at], at + 1
        if not line or line[0] == ";":
            continue
        if line.startswith(("define ", "declare ")):
            checkpoint()
            function = _read_header(module, Parser(structs, line))
            if function.is_defined:
                end = lines.index("}", at)
                function.unread_body, at = lines[at:end], end + 1
                find_uses(function)
        elif line[0] == "@":
            checkpoint()
            _read_variable(module, line)
        elif line[0] == "%":
            spelled, _, definition = line[1:].partition(" = type ")
            structs.definitions[read_name(spelled)] = definition
        elif line.startswith("attributes "):
            words = Parser(structs, line).rest()
            module.attribute_groups[words[1]] = list(words[4:-1])
        elif line[0] == "!":
            module.unread_named_metadata.append(line)
        else:
            module.unread_preamble.append(line)
    module.unread_metadata = lines[at:]
    # LLVM lists a struct before those inside it. Going backwards keeps the recursion shallow.
    module.structs = {name: structs[name] for name in reversed(structs.definitions)}
    return module


def may_mention(text: str, type_: Type) -> bool:
    """Return False if a module's text cannot use the scalar type, and so need not be parsed."""
    return _keyword(type_) in text


def _keyword(sought: Type | Literal[Kind.HANDLE]) -> str:
    """A string that occurs in every line that uses the given scalar type, or any handle type."""
    return "target(" if sought is Kind.HANDLE else sought.name or f"i{sought.bits}"


def _split_lines(text: str, checkpoint: Callable[[], None]) -> list[str]:
    lines, start = [], 0
    while start < len(text):
        checkpoint()
        end = text.find("\n", start + _CHARACTERS_PER_STEP)
        end = len(text) if end < 0 else end
        lines += text[start:end].split("\n")
        start = end + 1
    return lines


class _Structs(dict[str, Type]):
    """Parses each named struct when it is first needed, since one may name a later one."""

    def __init__(self) -> None:
        self.definitions: dict[str, str] = {}

    def __missing__(self, name: str) -> Type:
        self[name] = Parser(self, self.definitions[name]).type(name)
        return self[name]


def _read_header(module: Module, parser: Parser) -> Function:
    is_defined = parser.take() == "define"
    attachments = _take_attachments(parser)  # a declaration has them first, a definition last
    words, result, name = parser.words(), parser.type(), read_name(parser.take()[1:])
    function = module.symbols[name] = Function(module, name, is_defined, result, ())
    function.linkage = words[0] if words and words[0] in _LINKAGES else ""
    function.qualifiers = list(words[bool(function.linkage) :])
    parser.take()
    while not parser.accept(")"):
        if parser.accept("..."):
            function.is_variadic = True
        else:
            type_, attributes = parser.type(), parser.attributes()
            parameter = read_name(parser.take()[1:]) if is_defined else ""
            function.parameters.append(Parameter(type_, attributes, parameter))
    if parser.peek() in ("unnamed_addr", "local_unnamed_addr"):
        function.unnamed_address = parser.take()
    while parser.peek()[:1] not in ("", "!", "{"):
        function.attributes.append(parser.take())
    function.attachments = attachments or _take_attachments(parser)
    return function


def _take_attachments(parser: Parser) -> Attachments:
    attachments = {}
    while parser.peek().startswith("!"):
        purpose = parser.take()[1:]
        attachments[purpose] = parser.take()
    return attachments


def _read_variable(module: Module, line: str) -> None:
    match = _VARIABLE.match(line)
    if match is None:
        raise ValueError(f"cannot read the IR {line[:400]!r}")
    name, words = read_name(match[1]), match[2].split()
    is_defined = "external" not in words and "extern_weak" not in words
    variable = module.symbols[name] = Variable(module, name, is_defined, match[3])
    for word in words:
        if word in _LINKAGES:
            variable.linkage = word
        elif word.startswith("addrspace("):
            variable.space = int(word[len("addrspace(") : -1])
        elif word != "external":
            variable.qualifiers.append(word)
    variable.unread_contents = line[match.end() :]
    find_uses(variable)


def find_uses(symbol: Function | Variable) -> None:
    """Bring `symbol.uses` up to date."""
    if isinstance(symbol, Function):
        lines = symbol.unread_body
        positions = _positions_with(symbol, ["@"])
    else:
        lines = [symbol.unread_contents]
        positions = iter([0] if "@" in lines[0] else [])
    symbol.uses = {}
    for position in positions:
        for match in _REFERENCE.finditer(lines[position]):
            if match[1]:
                symbol.uses.setdefault(read_name(match[1]), []).append(position)


def _positions_with(function: Function, texts: Collection[str]) -> Iterator[int]:
    """The positions of the lines that hold any of `texts`, in order."""
    body = function.unread_body
    for start in range(0, len(body), LINES_PER_STEP):
        function.module.checkpoint()
        lines = body[start : start + LINES_PER_STEP]
        whole = "".join(lines)
        present = [text for text in texts if text in whole]
        found = [n for text in present for n, line in enumerate(lines, start) if text in line]
        yield from sorted(set(found)) if len(present) > 1 else found


def _split_attachments(text: str) -> tuple[str, str, str]:
    """Like `text.partition(", !")`, but never within quotes."""
    start = text.rfind('"') + 1
    rest, separator, attachments = text[start:].partition(", !")
    return text[:start] + rest, separator, attachments


def _read_attachments(text: str) -> Attachments:
    words = text.replace(", !", " ").split()
    return dict(zip(words[::2], words[1::2], strict=True))


def may_hold(variable: Variable, type_: Type) -> bool:
    """Return False if a variable's text lacks the scalar type, and so need not be parsed."""
    return may_mention(variable.unread_contents, type_)


def read_type(variable: Variable) -> Type:
    """A variable's type alone, at a cost that does not grow with its initialiser."""
    text, depth = variable.unread_contents, 0
    for mark in _TYPE_MARK.finditer(text):
        depth += _NESTING.get(mark[0], 0)
        if mark[0] == " " and not depth and not text.startswith("addrspace(", mark.end()):
            text = text[: mark.start()]
            break
    return Parser(variable.module.structs, text).type()


def read_attachments(variable: Variable) -> Attachments:
    """As `read_contents` gives them, but without parsing the initialiser."""
    return _read_attachments(_split_attachments(variable.unread_contents)[2])


def read_contents(variable: Variable) -> Contents:
    text, _, attachments = _split_attachments(variable.unread_contents)
    parser = Parser(variable.module.structs, text)
    type_ = parser.type()
    initialiser = parser.value(type_) if variable.is_defined else None
    align = 0
    options: list[str] = []
    for word in parser.rest():
        if word.startswith("align "):
            align = int(word[len("align ") :])
        elif word.startswith('"'):
            options[-1] += f" {word}"
        else:
            options.append(word)
    return Contents(type_, initialiser, align, tuple(options), _read_attachments(attachments))


def end_of_instruction(function: Function, position: int) -> int:
    """The first position after the instruction at `position`."""
    body, end = function.unread_body, position + 1
    while end < len(body) and body[end].startswith(_CONTINUATION):
        end += 1
    return end


def _starts_instruction(line: str) -> bool:
    return line.startswith("  ") and not line.startswith(_CONTINUATION)


class Body:
    """The instructions of a function, by position. Each is parsed when it is asked for.

    Only the last few are remembered. Many live objects would set off the garbage collector, which
    holds the GIL while it works. An `Edit` moves the instructions, so older positions are void.
    """

    def __init__(self, function: Function, most_remembered: int = 32) -> None:
        self._function = function
        self._most_remembered = most_remembered
        # Parsed operations are cached by their text, since unoptimised code repeats many of them.
        self._operations: dict[str, Operation] = {}
        self._attachments: dict[str, Attachments] = {}
        self._definitions: dict[str, int] | None = None

    def __getitem__(self, position: int) -> Instruction:
        function = self._function
        line = function.unread_body[position]
        if line[-1] == "[" or " callbr " in line:
            line = " ".join(function.unread_body[position : end_of_instruction(function, position)])
        if line[2] != "%":
            result, text = "", line[2:]
        elif line[3] != '"':
            result, _, text = line[3:].partition(" = ")
        else:
            end = line.index('"', 4) + 1
            result, text = read_name(line[3:end]), line[end + len(" = ") :]
        text, _, attached = _split_attachments(text) if '"' in text else text.partition(", !")
        operation = self._operations.get(text)
        if operation is None:
            if len(self._operations) >= self._most_remembered:
                self._operations.clear()
            operation = self._operations[text] = Parser(function.module.structs, text).operation()
        attachments = self._attachments.get(attached)
        if attachments is None:
            if len(self._attachments) >= self._most_remembered:
                self._attachments.clear()
            attachments = self._attachments[attached] = _read_attachments(attached)
        return tuple.__new__(Instruction, (result, operation, attachments))

    def definition(self, name: str) -> Operation | None:
        """The operation whose result has this name, or None for a parameter."""
        if self._definitions is None:
            lines = self._function.unread_body
            self._definitions = {
                lines[position][3:].partition(" = ")[0]: position
                for position in _positions_with(self._function, ["  %"])
            }
        position = self._definitions.get(write_name(name))
        return None if position is None else self[position].operation

    def first_position(self) -> int:
        return 0 if _starts_instruction(self._function.unread_body[0]) else 1

    def blocks(self) -> dict[str, list[int]]:
        """The positions of each block's instructions, by its label. The entry is first."""
        function, blocks = self._function, {}
        current: list[int] = []
        if self.first_position() == 0:  # the entry has the number after the parameters' numbers
            blocks[str(sum(parameter.name.isdigit() for parameter in function.parameters))] = (
                current
            )
        for position, line in enumerate(function.unread_body):
            if not position % LINES_PER_STEP:
                function.module.checkpoint()
            if line.startswith(" "):
                if not line.startswith(_CONTINUATION):
                    current.append(position)
            elif line and line[0] != ";":
                end = line.index('"', 1) + 1 if line[0] == '"' else line.index(":")
                current = blocks[read_name(line[:end])] = []
        return blocks

    def loops(self) -> list[tuple[int, int]]:
        """The first and last position of each loop statement, in code that is not yet optimised.

        Clang marks each jump back to the start of such a loop, and keeps the source's order.
        """
        ends = {}
        for position, (_, operation, _) in self._holding([", !llvm.loop !"]):
            for operand in operation.operands:
                if operand.type is LABEL and isinstance(operand, Local):
                    ends[operand.name] = position
        blocks = self.blocks() if ends else {}
        return [(blocks[label][0], end) for label, end in ends.items() if blocks[label][0] <= end]

    def with_opcodes(self, *opcodes: str) -> Iterator[tuple[int, Instruction]]:
        """The instructions that have one of `opcodes`, with their positions."""
        for position, instruction in self._holding(opcodes):
            if instruction.operation.opcode in opcodes:
                yield position, instruction

    def with_attachment(self, purpose: str) -> Iterator[tuple[int, Instruction]]:
        for position, instruction in self._holding([f", !{purpose} !"]):
            if purpose in instruction.attachments:
                yield position, instruction

    def involving(self, sought: Type | Literal[Kind.HANDLE]) -> Iterator[tuple[int, Instruction]]:
        """The instructions that spell out a scalar type, or any handle.

        The test is quick and rough, so a few others may come with them.
        """
        return self._holding([_keyword(sought)])

    def involving_pointers(
        self, variables: Mapping[str, Type]
    ) -> Iterator[tuple[int, Instruction]]:
        """The instructions that have a pointer, and perhaps a few others.

        A load or store of one of `variables` as a whole, by its name and with its type, may be
        left out. Those are half of unoptimised code, and quicker to recognise than to parse.
        """
        lines = self._function.unread_body
        for position in _positions_with(self._function, ["ptr"]):
            access = _PLAIN_ACCESS.match(lines[position])
            held = variables.get(access[2]) if access else None
            if access and held is not None and held is SIMPLE_TYPES.get(access[1]):
                continue
            if _starts_instruction(lines[position]):
                yield position, self[position]

    def results_starting_with(self, prefix: str) -> set[str]:
        """The names of the results that start with `prefix`, which must need no quotes in IR."""
        return {instruction.result for _, instruction in self._holding([f"  %{prefix}"])}

    def _holding(self, texts: Collection[str]) -> Iterator[tuple[int, Instruction]]:
        for position in _positions_with(self._function, texts):
            if _starts_instruction(self._function.unread_body[position]):
                yield position, self[position]
