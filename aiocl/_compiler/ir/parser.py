"""The grammar of one line of IR: its types, values and operations."""

import re
from collections.abc import Mapping

from aiocl._compiler.ir import types
from aiocl._compiler.ir.spelling import read_bytes, read_name, read_number, read_text
from aiocl._compiler.ir.types import Type
from aiocl._compiler.ir.values import (
    BINARY_OPCODES,
    CAST_OPCODES,
    Aggregate,
    Attributes,
    Blank,
    Expression,
    Global,
    Local,
    Number,
    Operation,
    String,
    Value,
    Verbatim,
)

# Tokens are large, because fewer of them make parsing quicker. Commas are dropped: every list is
# delimited by something else as well.
_tokenise = re.compile(
    r"""[%@][-\w$.]+
    | [%@!c]?"[^"]*"(?:="[^"]*")?
    | (?:ptr\ (?=addrspace\()|align\ )?[-+\w.$!#=]+  # a word, a number or `align 4`, with the
      (?:\((?<!null\()(?<!undef\()(?<!poison\()      # brackets that touch it, unless it is called
         (?:"[^"]*"|[^()"]|\([^()]*\))*+\))?
    | <\d+\ x\ \w+>
    | [^\s,]""",
    re.ASCII | re.VERBOSE,
).findall
_new = tuple.__new__  # half the time of a named tuple's constructor, for the commonest of them
_starts_type = re.compile(r"[%<\[{]|i\d+$|ptr |target\(").match

# These are the types that are spelled as one token and mean the same in every module. The parser
# adds the usual ones as it meets them. A source can make up any number of others, which a
# long-lived process must not keep.
SIMPLE_TYPES = {
    "ptr": types.pointer(0),
    **{type_.name: type_ for type_ in (types.VOID, types.LABEL, types.METADATA, types.HALF)},
    **{type_.name: type_ for type_ in (types.BFLOAT, types.FLOAT, types.DOUBLE, types.FP128)},
}
_is_usual_type = re.compile(
    r"(<(2|3|4|8|16) x )?(i(1|8|16|32|64|128)|half|float|double)>?|ptr addrspace\([1-4]\)"
).fullmatch
_BLANKS = frozenset({"undef", "poison", "zeroinitializer", "null"})
# LLVM 22 has no other constant expressions: see `isSupportedBinOp` and `isSupportedCastOp` in its
# lib/IR/Constants.cpp.
EXPRESSION_OPCODES = frozenset(
    {"add", "sub", "xor", "trunc", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast", "addrspacecast"}
    | {"getelementptr", "extractelement", "insertelement", "shufflevector"}
)
_VALUE_WORDS = _BLANKS | EXPRESSION_OPCODES | {"true", "false", "splat"}
_TYPE_ATTRIBUTES = frozenset({"byval", "sret", "byref", "elementtype"})
TAIL_MARKS = ("tail", "notail", "musttail")
ONE_TYPE_FOR_BOTH = BINARY_OPCODES | {"icmp", "fcmp"}
TYPE_FIRST = frozenset({"load", "alloca", "getelementptr"})
_ALL_TYPED = frozenset(
    {"store", "atomicrmw", "cmpxchg", "fence", "br", "ret", "unreachable", "select", "fneg"}
    | {"freeze", "extractelement", "insertelement", "shufflevector", "extractvalue", "insertvalue"}
)
KNOWN_OPCODES = (
    ONE_TYPE_FOR_BOTH | CAST_OPCODES | TYPE_FIRST | _ALL_TYPED | {"call", "phi", "switch"}
)


class Parser:
    """Takes the parts of a text from left to right. `structs` are the module's named types."""

    def __init__(self, structs: Mapping[str, Type], text: str) -> None:
        self._structs = structs
        self._text = text
        tokens: list[str] = _tokenise(text)
        tokens.append("")
        tokens.reverse()
        self._tokens, self.take = tokens, tokens.pop

    def peek(self) -> str:
        """The next token, or "" at the end."""
        return self._tokens[-1]

    def accept(self, token: str) -> bool:
        if self._tokens[-1] != token:
            return False
        self.take()
        return True

    def rest(self) -> tuple[str, ...]:
        return tuple(self._tokens[:0:-1])

    def _unexpected(self, token: str) -> ValueError:
        return ValueError(f"cannot read {token[:80]!r} in the IR {self._text[:400]!r}")

    def at_type(self) -> bool:
        token = self._tokens[-1]
        return token in SIMPLE_TYPES or _starts_type(token) is not None

    def words(self) -> tuple[str, ...]:
        """Everything up to the next type or opening bracket."""
        words = []
        while (token := self._tokens[-1]) not in SIMPLE_TYPES:
            if token in ("", "(") or _starts_type(token):
                break
            words.append(self.take())
        return tuple(words)

    def type(self, name: str = "") -> Type:
        """Parse a type. If it is the definition of a named struct, `name` is that name."""
        token = self.take()
        simple = SIMPLE_TYPES.get(token)
        if simple is not None:
            return simple
        if token[:1] == "%":
            return self._structs[read_name(token[1:])]
        if token == "opaque":
            return types.struct((), name=name)  # only pointers to it can exist
        if token == "{" or (token == "<" and self.accept("{")):
            fields = []
            while not self.accept("}"):
                fields.append(self.type())
            return types.struct(fields, token == "<" and self.accept(">"), name)
        if token in ("<", "["):
            count, _, element, _ = int(self.take()), self.take(), self.type(), self.take()
            return (types.vector if token == "<" else types.array)(element, count)
        simple = self._simple_type(token)
        return SIMPLE_TYPES.setdefault(token, simple) if _is_usual_type(token) else simple

    def _simple_type(self, token: str) -> Type:
        if token.startswith("<"):
            count, _, element = token[1:-1].split()
            return types.vector(Parser({}, element).type(), int(count))
        if token.startswith("ptr addrspace("):
            return types.pointer(int(token[len("ptr addrspace(") : -1]))
        if token.startswith("target("):
            end = token.rindex('"') + 1
            return types.handle(read_text(token[:end]), token[end:-1])
        if token[:1] == "i" and token[1:].isdigit():
            return types.integer(int(token[1:]))
        raise self._unexpected(token)

    def attributes(self) -> Attributes:
        """Parse the attributes between a parameter's or argument's type and its name or value."""
        found: dict[str, Type | str] = {}
        while (token := self._tokens[-1])[:1].isalpha() and token not in _VALUE_WORDS:
            if token.startswith(('c"', "blockaddress(")) or self.at_type():
                break
            name, _, argument = self.take().partition(" " if token.startswith("align ") else "(")
            argument = argument.removesuffix(")")
            is_type = name in _TYPE_ATTRIBUTES
            found[name] = Parser(self._structs, argument).type() if is_type else argument
        return found

    def typed_value(self) -> Value:
        return self.value(self.type())

    def _typed_values(self) -> tuple[Value, ...]:
        values, tokens = [], self._tokens
        while tokens[-1] in SIMPLE_TYPES or (tokens[-1] and _starts_type(tokens[-1])):
            values.append(self.value(self.type()))
        return tuple(values)

    def value(self, type_: Type) -> Value:
        token = self.take()
        first = token[0]
        if first == "%":
            return _new(Local, (type_, read_name(token[1:]) if token[1] == '"' else token[1:]))
        if first in "-0123456789" or token in ("true", "false"):
            if type_ is types.FP128:
                return Verbatim(type_, token)
            return _new(Number, (type_, read_number(token, type_)))
        if first == "@":
            return Global(type_, read_name(token[1:]))
        if token in _BLANKS:
            return Blank(type_, token)
        if token in ("<", "[", "{"):
            is_packed = type_.is_packed and self.accept("{")
            members = self._typed_values()
            del self._tokens[-1 - is_packed :]
            return Aggregate(type_, members)
        if token.startswith('c"'):
            return String(type_, read_bytes(token))
        if token == "splat":
            _, member, _ = self.take(), self.typed_value(), self.take()
            return Aggregate(type_, (member,) * type_.count)
        if token in EXPRESSION_OPCODES:
            return Expression(type_, self._expression(token))
        return Verbatim(type_, self._verbatim(token))

    def _expression(self, opcode: str) -> Operation:
        flags, _ = self.words(), self.take()
        type_ = self.type() if opcode in TYPE_FIRST else types.VOID
        operands = self._typed_values()
        if self.accept("to"):
            type_ = self.type()
        self.take()
        return Operation(opcode, operands, type_, flags)

    def _verbatim(self, token: str) -> str:
        if token == "asm":
            words = [token]
            while not words[-1].startswith('"'):
                words.append(self.take())
            return f"{' '.join(words)}, {self.take()}"
        if token.startswith(("!", "blockaddress(")):
            return token
        raise self._unexpected(token)

    def operation(self) -> Operation:
        """The whole text, which is an instruction without its result and its attachments."""
        opcode = self.take()
        if opcode in TAIL_MARKS:
            self.take()
            return self._call((opcode, *self.words()))
        if opcode not in KNOWN_OPCODES:  # no kernel can run it, but it may be in dead code
            return Operation(opcode, suffix=(self._text.removeprefix(opcode).lstrip(),))
        flags = () if self._tokens[-1] in SIMPLE_TYPES else self.words()
        if opcode in ONE_TYPE_FOR_BOTH:
            type_ = self.type()
            operands = self.value(type_), self.value(type_)
            return _new(Operation, (opcode, operands, types.VOID, flags, (), (), ()))
        if opcode in CAST_OPCODES:
            source, _ = self.typed_value(), self.take()
            return Operation(opcode, (source,), self.type(), flags)
        if opcode == "call":
            return self._call(flags)
        if opcode == "phi":
            return self._phi(flags)
        if opcode == "switch":
            value, default, _ = self.typed_value(), self.typed_value(), self.take()
            return Operation(opcode, (value, default, *self._typed_values()))
        if opcode == "ret" and self.accept("void"):
            return Operation(opcode)
        type_ = self.type() if opcode in TYPE_FIRST else types.VOID
        return Operation(opcode, self._typed_values(), type_, flags, self.rest())

    def _phi(self, flags: tuple[str, ...]) -> Operation:
        type_ = self.type()
        operands: list[Value] = []
        while self.accept("["):
            operands += self.value(type_), self.value(types.LABEL)
            self.take()
        return Operation("phi", tuple(operands), type_, flags)

    def _call(self, flags: tuple[str, ...]) -> Operation:
        type_ = self.type()
        if self.accept("("):
            parameters = []
            while not self.accept("..."):
                parameters.append(self.type())
            self.take()
            type_ = types.variadic_function(type_, parameters)
        operands, attributes = [self.value(types.pointer(0))], []
        self.take()
        while not self.accept(")"):
            argument_type = self.type()
            attributes.append(self.attributes())
            operands.append(self.value(argument_type))
        suffix, bundles = self.words(), []
        if self.accept("["):
            while not self.accept("]"):
                tag, _, values, _ = self.take(), self.take(), self._typed_values(), self.take()
                bundles.append((read_text(tag), values))
        kept_attributes = tuple(attributes) if any(attributes) else ()
        return Operation(
            "call", tuple(operands), type_, flags, suffix, kept_attributes, tuple(bundles)
        )
