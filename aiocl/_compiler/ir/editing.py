"""Changes the parts of a module that are kept as unparsed text, such as functions' bodies.

The other parts are ordinary attributes, which a rewrite can simply set.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count

from aiocl._compiler.ir.metadata import DebugRecord
from aiocl._compiler.ir.module import Contents, Function, Module, Symbol, Variable
from aiocl._compiler.ir.reader import (
    LINES_PER_STEP,
    Body,
    end_of_instruction,
    find_uses,
    read_contents,
)
from aiocl._compiler.ir.spelling import write_text
from aiocl._compiler.ir.values import Aggregate, Expression, Global, Instruction, Value
from aiocl._compiler.ir.writer import write_blocks, write_contents, write_instruction

# No name that comes from the source or from Clang has a hyphen, so only an earlier edit can clash.
_NEW_NAME = "new-"
_PROMISES = re.compile(r" nsw(?= )|, !tbaa(?:\.struct)? !\d+")


class Edit:
    """Collects changes to a function's body, and makes them all at the end of a `with` block.

    Until then every instruction stays at its position, and `body` reads the function as it was.
    """

    def __init__(self, function: Function) -> None:
        self.body = Body(function)
        self._function = function
        self._inserted: dict[int, list[str]] = defaultdict(list)
        # Each replacement is one string, since thousands of lists would trigger garbage collection.
        self._replacements: dict[int, str] = {}
        self._numbers = count(1)
        self._taken: set[str] | None = None

    def __enter__(self) -> "Edit":
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        positions = sorted(self._inserted.keys() | self._replacements.keys())
        if error is not None or not positions:
            return
        function, lines, start = self._function, [], 0
        for position in positions:
            lines += function.unread_body[start:position]
            lines += self._inserted.get(position, ())
            start = position
            if position in self._replacements:
                lines += self._replacements[position].splitlines()
                start = end_of_instruction(function, position)
        function.unread_body = lines + function.unread_body[start:]
        find_uses(function)

    def insert_before(self, position: int, *instructions: Instruction) -> None:
        self._inserted[position] += map(write_instruction, instructions)

    def insert_after(self, position: int, *instructions: Instruction) -> None:
        self.insert_before(end_of_instruction(self._function, position), *instructions)

    def replace(self, position: int, *instructions: Instruction) -> None:
        """Put any number of instructions, or none, in the place of one."""
        self._replacements[position] = "\n".join(map(write_instruction, instructions))

    def new_name(self) -> str:
        """A name for a value that the function does not have yet."""
        if self._taken is None:
            self._taken = self.body.results_starting_with(_NEW_NAME)
        while (name := f"{_NEW_NAME}{next(self._numbers)}") in self._taken:
            pass
        return name


def set_blocks(function: Function, blocks: Mapping[str, Iterable[Instruction]]) -> None:
    """Replace a function's whole body."""
    function.unread_body = write_blocks(blocks)
    find_uses(function)


def remove_calls(module: Module, *names: str) -> None:
    """Take out the calls of these functions, which must have no result."""
    for function in module.functions():
        with Edit(function) as edit:
            for name in names:
                for position in function.uses.get(name, ()):
                    edit.replace(position)


def drop_promises(function: Function) -> None:
    """Take out the promises that no signed integer overflows, and that no type is punned.

    Sloppy code breaks both and still works on a GPU, so the optimiser must not rely on them.
    """
    body = function.unread_body
    for start in range(0, len(body), LINES_PER_STEP):
        function.module.checkpoint()
        lines = slice(start, start + LINES_PER_STEP)
        body[lines] = _PROMISES.sub("", "\n".join(body[lines])).split("\n")


def add_metadata(module: Module, text: str, number: int) -> str:
    """Add a list of these two, for `MetadataList` to read, and return the reference to it."""
    reference = f"!{len(module.unread_metadata)}"
    module.unread_metadata.append(f"{reference} = !{{!{write_text(text)}, i64 {number}}}")
    return reference


def add_location(module: Module, function: str) -> str:
    """Add a location at the line of a function's name, and return the reference to it."""
    reference, line = (
        f"!{len(module.unread_metadata)}",
        DebugRecord(module, function).number("line"),
    )
    module.unread_metadata.append(f"{reference} = !DILocation(line: {line}, scope: {function})")
    return reference


def set_contents(variable: Variable, contents: Contents) -> None:
    variable.unread_contents = write_contents(contents)
    find_uses(variable)


def rename(symbol: Symbol, name: str) -> None:
    """Give a symbol another name, everywhere in its module."""
    module, old = symbol.module, symbol.name

    def renamed(value: Value) -> Value:
        if isinstance(value, Global) and value.name == old:
            return Global(value.type, name)
        if isinstance(value, Aggregate):
            return Aggregate(value.type, tuple(map(renamed, value.members)))
        if isinstance(value, Expression):
            return Expression(value.type, value.operation.with_values(renamed))
        return value

    symbol.name = name
    module.symbols[name] = module.symbols.pop(old)
    for function in module.functions():
        if old in function.uses:
            with Edit(function) as edit:
                for position in set(function.uses[old]):
                    result, operation, attachments = edit.body[position]
                    operation = operation.with_values(renamed)
                    edit.replace(position, Instruction(result, operation, attachments))
    for variable in module.variables():
        if old in variable.uses and (contents := read_contents(variable)).initialiser:
            set_contents(variable, contents._replace(initialiser=renamed(contents.initialiser)))
