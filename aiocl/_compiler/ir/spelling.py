"""How IR spells names, strings and numbers, in both directions."""

import re
import struct

from aiocl._compiler.ir.types import BFLOAT, DOUBLE, HALF, Type

NAME = r'(?:[-\w$.]+|"[^"]*")'
"""A pattern for a name after its `%` or `@`. A quote within quotes is always escaped."""

_BARE_NAME = re.compile(r"[-a-zA-Z$._][-\w$.]*|\d+", re.ASCII)
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]')
# `@"5"` has a name, which an `asm` label can give, and `@5` only a number. To keep the two apart,
# the first is held with this after it. No name in IR can contain it.
_NOT_A_NUMBER = "\0"


def read_bytes(quoted: str) -> bytes:
    """The content of `"..."`, `c"..."` or `!"..."`."""
    body = quoted[quoted.index('"') + 1 : -1].encode()
    # IR escapes a byte as `\0A`, and a backslash by doubling it. Python's codec wants `\x0A`.
    escaped = body.replace(b"\\\\", b"\\5C").replace(b"\\", b"\\x")
    return escaped.decode("unicode_escape").encode("latin-1")


def write_bytes(data: bytes) -> str:
    return '"' + _NEEDS_ESCAPE.sub(lambda m: b"\\%02X" % m[0][0], data).decode() + '"'


def read_text(quoted: str) -> str:
    return read_bytes(quoted).decode(errors="surrogateescape")


def write_text(text: str) -> str:
    return write_bytes(text.encode(errors="surrogateescape"))


def read_name(spelled: str) -> str:
    """Decode a name as IR spells it, given without its `%` or `@`."""
    if spelled[0] != '"':
        return spelled
    name = read_text(spelled)
    return name + _NOT_A_NUMBER if name.isascii() and name.isdigit() else name


def write_name(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else write_text(name.removesuffix(_NOT_A_NUMBER))


def read_number(token: str, type_: Type) -> int:
    """The bit pattern of an integer or of a float of at most 64 bits."""
    if not type_.is_float:
        value = (token == "true") if token[0] in "tf" else int(token)
        return value & ((1 << type_.bits) - 1)
    if type_.bits == 16:
        return int(token[3:], 16)
    # Even a float is written as the double of the same value.
    wide = int(token, 16) if token[:2] == "0x" else int.from_bytes(struct.pack(">d", float(token)))
    if type_ is DOUBLE:
        return wide
    if wide >> 52 & 0x7FF == 0x7FF:  # a conversion would change a NaN's payload
        return wide >> 63 << 31 | 0xFF << 23 | wide >> 29 & 0x7FFFFF
    return int.from_bytes(struct.pack(">f", *struct.unpack(">d", wide.to_bytes(8))))


def write_number(bits: int, type_: Type) -> str:
    if not type_.is_float:
        if type_.bits == 1:
            return "true" if bits else "false"
        return str(bits - (bits >> type_.bits - 1 << type_.bits))
    if type_ is HALF or type_ is BFLOAT:
        return f"0x{'H' if type_ is HALF else 'R'}{bits:04X}"
    if type_ is DOUBLE:
        wide = bits
    elif bits >> 23 & 0xFF == 0xFF:
        wide = bits >> 31 << 63 | 0x7FF << 52 | (bits & 0x7FFFFF) << 29
    else:
        wide = int.from_bytes(struct.pack(">d", *struct.unpack(">f", bits.to_bytes(4))))
    return f"0x{wide:016X}"
