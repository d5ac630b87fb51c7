"""The values that instructions work on, and the instructions themselves. All are immutable.

A name is held as the programmer wrote it, without its `%` or `@`, its quotes or its escapes. A
value that LLVM only numbers has that number's digits for a name.
"""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import NamedTuple

from aiocl._compiler.ir.types import VOID, Type

BINARY_OPCODES = frozenset(
    {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor"}
    | {"fadd", "fsub", "fmul", "fdiv", "frem"}
)
CAST_OPCODES = frozenset(
    {"trunc", "zext", "sext", "fptrunc", "fpext", "fptoui", "fptosi", "uitofp", "sitofp"}
    | {"ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
)

Attributes = Mapping[str, Type | str]
"""What is said of a parameter or an argument, such as {"align": "4", "noalias": ""}."""

Attachments = Mapping[str, str]
"""References to metadata by their purpose, such as {"dbg": "!12"}."""

NO_ATTACHMENTS: Attachments = MappingProxyType({})


class Local(NamedTuple):
    """A parameter, the result of an instruction, or the label of a block."""

    type: Type
    name: str


class Global(NamedTuple):
    """The address of a function or of a variable."""

    type: Type
    name: str


class Number(NamedTuple):
    """An integer or a float. `bits` is its bit pattern, and so is never negative."""

    type: Type
    bits: int


class Blank(NamedTuple):
    """A constant that one keyword gives: `zeroinitializer`, `null`, `undef` or `poison`."""

    type: Type
    keyword: str

    @property
    def is_undefined(self) -> bool:
        return self.keyword in ("undef", "poison")


class String(NamedTuple):
    """An array of bytes."""

    type: Type
    data: bytes


class Aggregate(NamedTuple):
    """A constant vector, array or struct."""

    type: Type
    members: tuple["Value", ...]


class Expression(NamedTuple):
    """An operation on constants that LLVM could not fold, because it involves an address."""

    type: Type
    operation: "Operation"


class Verbatim(NamedTuple):
    """An operand that aiocl only passes on: inline assembly, metadata, the address of a label."""

    type: Type
    text: str


Value = Local | Global | Number | Blank | String | Aggregate | Expression | Verbatim


class Operation(NamedTuple):
    """What an instruction or a constant expression does.

    The operands are in the order of LLVM's text. So a call has its callee and then its arguments,
    a phi has a value and a label for each edge, and a switch has its value and its default label,
    and then a number and a label for each case.
    """

    opcode: str
    operands: tuple[Value, ...] = ()
    type: Type = VOID
    """The type that no operand has: the one that is loaded, allocated, indexed, cast to or
    returned."""
    flags: tuple[str, ...] = ()
    """The words before the operands, such as `nsw`, `volatile` or a comparison's predicate."""
    suffix: tuple[str, ...] = ()
    """The words after the operands, such as `seq_cst`, `align 4` or the index of a member."""
    argument_attributes: tuple[Attributes, ...] = ()
    """Of a call: the attributes of each argument, or nothing if none has any."""
    bundles: tuple[tuple[str, tuple[Value, ...]], ...] = ()
    """Of a call: its operand bundles by tag, in which `llvm.assume` has its facts."""

    @property
    def callee(self) -> str:
        """The name of the function that this calls, or "" if it is no direct call."""
        target = self.operands[0] if self.opcode == "call" else None
        return target.name if isinstance(target, Global) else ""

    def with_values(self, change: Callable[[Value], Value]) -> "Operation":
        """A copy in which `change` has been applied to each operand."""
        bundles = tuple((tag, tuple(map(change, values))) for tag, values in self.bundles)
        return self._replace(operands=tuple(map(change, self.operands)), bundles=bundles)


class Instruction(NamedTuple):
    result: str
    """The name of the value that it makes, or ""."""
    operation: Operation
    attachments: Attachments = NO_ATTACHMENTS


def type_in_memory(attributes: Attributes) -> Type | None:
    """The struct that a pointer stands for, if it passes or returns one by value."""
    found = attributes.get("byval") or attributes.get("sret")
    return found if isinstance(found, Type) else None
