"""Reads types and constants from one line of LLVM's text."""

import re
import struct
from collections.abc import Iterator, Mapping

from aiocl._compiler.lowering import types
from aiocl._compiler.lowering.errors import UnsupportedIR
from aiocl._compiler.lowering.types import Type

tokenise = re.compile(r'[%@!c]?"[^"]*"|[%@!#$]?[-+\w.$]+|[^\s,]').findall
"""Commas are dropped: every list is delimited by something else as well."""

BLANK = frozenset({"undef", "poison", "zeroinitializer", "null"})
_CASTS = frozenset({"addrspacecast", "bitcast", "ptrtoint", "trunc", "ptrtoaddr", "inttoptr"})
_VALUE_WORDS = BLANK | _CASTS | {"true", "false", "splat", "getelementptr", "add", "sub"}
_GEP_FLAGS = frozenset({"inbounds", "nuw", "nusw", "nsw"})
_ESCAPE = re.compile(rb"\\(\\|[0-9A-Fa-f]{2})")

Scalar = tuple[int, str]
"""A constant's bits, and the global whose address is added to them, or ""."""


def unquote(text: str) -> bytes:
    body = text[text.index('"') + 1 : -1].encode()
    return _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes.fromhex(m[1].decode()), body)


def plain_name(token: str) -> str:
    return unquote(token).decode(errors="replace") if token.endswith('"') else token[1:]


def number(token: str, type_: Type) -> int:
    if not type_.is_float:
        value = (token == "true") if token[0] in "tf" else int(token)
        return value & ((1 << type_.bits) - 1)
    if token.startswith("0xH"):
        return int(token[3:], 16)
    # Even a float is written as the double of the same value.
    wide = int(token, 16) if token[:2] == "0x" else int.from_bytes(struct.pack(">d", float(token)))
    if type_.bits == 64:
        return wide
    if wide >> 52 & 0x7FF == 0x7FF:  # by hand, to keep a NaN's payload
        return wide >> 63 << 31 | 0xFF << 23 | wide >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(">f", *struct.unpack(">d", wide.to_bytes(8))))


class Cursor:
    def __init__(self, definitions: Mapping[str, str], known: dict[str, Type]) -> None:
        self._definitions = definitions
        self._known = known
        self.tokens: list[str] = []
        self.at = 0

    def start(self, line: str) -> "Cursor":
        self.tokens, self.at = [*tokenise(line), ""], 0
        return self

    def next(self) -> str:
        self.at += 1
        return self.tokens[self.at - 1]

    def peek(self) -> str:
        return self.tokens[self.at]

    def accept(self, token: str) -> bool:
        found = self.tokens[self.at] == token
        self.at += found
        return found

    def skip_brackets(self) -> None:
        depth = int(self.accept("("))
        while depth:
            token = self.next()
            depth += (token == "(") - (token == ")")

    def skip_attributes(self) -> None:
        """Move past words such as `noundef` and `align 4`, to a value."""
        while (token := self.peek())[0].isalpha() and token not in _VALUE_WORDS:
            if token.startswith('c"'):
                return
            self.at += 2 if token == "align" else 1
            self.skip_brackets()

    def skip_to_type(self) -> list[str]:
        """Move past words such as `nsw` and `range(...)`, and return them."""
        words = []
        while (token := self.peek()) not in types.SIMPLE and token[0].isalpha():
            if token in ("ptr", "target") or (token[0] == "i" and token[1:].isdigit()):
                break
            words.append(token)
            self.at += 2 if token == "align" else 1
            self.skip_brackets()
        return words

    def type(self) -> Type:
        token = self.next()
        simple = types.SIMPLE.get(token)
        if simple is not None:
            return simple
        if token == "ptr":
            if not self.accept("addrspace"):
                return types.pointer(0)
            self.at += 3
            return types.pointer(int(self.tokens[self.at - 2]))
        if token == "{" or (token == "<" and self.accept("{")):
            fields = []
            while not self.accept("}"):
                fields.append(self.type())
            self.at += token == "<"
            return types.struct(fields, packed=token == "<")
        if token in ("<", "["):
            count = int(self.next())
            self.at += 1
            element = self.type()
            self.at += 1
            return (types.vector if token == "<" else types.array)(element, count)
        if token == "target":  # event_t
            self.skip_brackets()
            return types.integer(64)
        if token == "opaque":
            return types.SIMPLE["void"]
        if token[0] == "%":
            if token not in self._known:
                inner = Cursor(self._definitions, self._known)
                self._known[token] = inner.start(self._definitions[token]).type()
            return self._known[token]
        raise UnsupportedIR(f"the type {token} is not supported")

    def constant(self, type_: Type, start: int = 0) -> Iterator[tuple[int, int, Scalar | bytes]]:
        """The offset, width and value of each part of a constant; blank parts are left out."""
        token = self.peek()
        if token in BLANK:
            self.at += 1
        elif token.startswith('c"'):
            yield start, 8, unquote(self.next())
        elif token == "splat":
            self.at += 2
            value = self.scalar(self.type())
            self.at += 1
            yield from ((start + offset, bits, value) for offset, bits in type_.leaves)
        elif token in ("<", "[", "{"):
            brackets = 2 if token == "<" and self.tokens[self.at + 1] == "{" else 1
            self.at += brackets
            for index in range(type_.count if type_.element else len(type_.fields)):
                yield from self.constant(self.type(), start + type_.member(index)[0])
            self.at += brackets
        else:
            yield start, type_.bits, self.scalar(type_)

    def scalar(self, type_: Type) -> Scalar:
        token = self.next()
        if token[0] == "@":
            return 0, token
        if token in BLANK:
            return 0, ""
        if not token[0].isalpha() or token in ("true", "false"):
            return number(token, type_), ""
        while self.next() in _GEP_FLAGS:
            pass
        if token in _CASTS:
            value, base = self.scalar(self.type())
            self.at += 1
            self.type()
        elif token == "getelementptr":
            inner = types.array(self.type(), 0)
            value, base = self.scalar(self.type())
            while self.peek() != ")":
                width = self.type().bits
                self.at += 1
                index = int(self.tokens[self.at - 1])
                offset, inner = inner.member(index if width > 1 else -index)
                value += offset
        elif token in ("add", "sub"):
            value, base = self.scalar(self.type())
            other, other_base = self.scalar(self.type())
            if token == "sub" and other_base == base:
                base = ""
            elif other_base:
                raise UnsupportedIR("a constant combines the addresses of two variables")
            value += other if token == "add" else -other
        else:
            raise UnsupportedIR(f"the constant expression '{token}' is not supported")
        if base and type_.bits != 64:
            raise UnsupportedIR("a constant holds part of an address")
        self.at += 1
        return value & ((1 << type_.bits) - 1), base
