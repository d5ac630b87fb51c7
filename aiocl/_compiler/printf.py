"""Turn the recorded calls of OpenCL C's `printf` into their output."""

import itertools
import math
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from aiocl._compiler.lowering import PrintArgument, signed

# C promises conversions of 4095 characters. Past this limit a directive is printed as it stands,
# so a stray digit cannot ask for gigabytes.
_LONGEST_FIELD = 65_535

# Beyond the specification, this takes what C takes and GPU drivers let through: * and ll, j, L.
_DIRECTIVE = re.compile(
    r"%(?P<flags>[-+ #0]*+)(?P<width>\d{1,9}|\*)?(?:\.(?P<precision>\*|\d{0,9}))?"
    r"(?P<vector>v(?:16|[2348]))?(?P<length>hh|hl|ll|[hlztjL])?"
    r"(?P<conversion>[diouxXfFeEgGaAcsp%])"
)
_LENGTH_BITS = {"hh": 8, "h": 16, "hl": 32, None: 32}
_FLOAT_LAYOUTS = {2: "<e", 4: "<f", 8: "<d"}

_Record = Sequence[int]
_Conversion = Callable[[_Record], str]


class _Argument(NamedTuple):
    start: int  # the place of its first component in a record
    components: int
    size: int
    is_float: bool


@dataclass(frozen=True, slots=True)
class _Field:
    flags: str
    width: int
    precision: int | None
    conversion: str

    def sign(self, negative: bool) -> str:
        return "-" if negative else "+" if "+" in self.flags else " " if " " in self.flags else ""

    def pad(self, body: str, prefix: str = "", *, zeros: bool = False) -> str:
        if "-" in self.flags:
            return (prefix + body).ljust(self.width)
        if zeros and "0" in self.flags:
            return prefix + body.rjust(self.width - len(prefix), "0")
        return (prefix + body).rjust(self.width)


class PrintFormat:
    """The format of one call of `printf`, parsed once for all the records that the call makes.

    A record has a word for each component of each of `arguments`, which holds the component's bits.
    A directive that is malformed, or has no argument of a fitting kind, is printed as it stands.
    """

    def __init__(
        self, format: bytes, arguments: Sequence[PrintArgument], read_string: Callable[[int], bytes]
    ) -> None:
        self._read_string = read_string
        starts = itertools.accumulate((count for count, _, _ in arguments), initial=0)
        remaining = (_Argument(at, *kind) for kind, at in zip(arguments, starts, strict=False))
        # Latin-1 maps bytes to characters one to one, so widths count bytes as in C.
        text, end = format.decode("latin-1"), 0
        self._pieces: list[tuple[str, _Conversion]] = []
        for directive in _DIRECTIVE.finditer(text):
            self._pieces.append((text[end : directive.start()], self._parse(directive, remaining)))
            end = directive.end()
        self._tail = text[end:]

    def apply(self, record: _Record) -> bytes:
        text = ""
        for literal, convert in self._pieces:
            text += literal + convert(record)
        return (text + self._tail).encode("latin-1")

    def _parse(self, directive: re.Match[str], remaining: Iterator[_Argument]) -> _Conversion:
        if directive["conversion"] == "%":
            return lambda record: "%"
        width = _number(directive["width"] or "", remaining)
        precision = _number(directive["precision"], remaining)
        argument = next(remaining, None)
        if argument is None or (directive["conversion"] in "fFeEgGaA") != argument.is_float:
            return lambda record: directive[0]

        def convert_for(record: _Record) -> _Conversion:
            return self._conversion(directive, argument, width(record), precision(record))

        if "*" in directive[0]:
            return lambda record: convert_for(record)(record)
        return convert_for(())

    def _conversion(
        self, directive: re.Match[str], argument: _Argument, width: int, precision: int
    ) -> _Conversion:
        if max(abs(width), precision) > _LONGEST_FIELD:
            return lambda record: directive[0]
        flags = directive["flags"] + ("-" if width < 0 else "")
        conversion, vector, length = directive.group("conversion", "vector", "length")
        field = _Field(flags, abs(width), None if precision < 0 else precision, conversion)
        at, bits, read_string = argument.start, 8 * argument.size, self._read_string
        mask = (1 << bits) - 1
        if conversion in "csp":
            return lambda record: _format_text(field, record[at] & mask, read_string)
        if length or not vector:
            bits = min(bits, _LENGTH_BITS.get(length, 64))

        def component(word: int) -> str:
            if not argument.is_float:
                return _format_integer(field, word, bits)
            data = (word & mask).to_bytes(argument.size, "little")
            return _format_float(field, struct.unpack(_FLOAT_LAYOUTS[argument.size], data)[0])

        if not vector:
            return lambda record: component(record[at])
        end = at + min(argument.components, int(vector[1:]))
        return lambda record: ",".join(map(component, record[at:end]))


def _number(text: str | None, remaining: Iterator[_Argument]) -> Callable[[_Record], int]:
    """How to find a width or a precision. One that is absent is -1."""
    if text != "*":
        number = -1 if text is None else int(text or 0)
        return lambda record: number
    argument = next(remaining, None)
    if argument is None or argument.is_float:
        return lambda record: 0
    return lambda record: signed(record[argument.start], 32)


def _format_text(field: _Field, value: int, read_string: Callable[[int], bytes]) -> str:
    if field.conversion == "c":
        return field.pad(chr(value & 0xFF))
    if field.conversion == "p":
        return field.pad(f"0x{value:x}")
    return field.pad(read_string(value)[: field.precision].decode("latin-1"))


def _format_integer(field: _Field, value: int, bits: int) -> str:
    value &= (1 << bits) - 1
    prefix = ""
    if field.conversion in "di":
        negative = bool(value >> (bits - 1))
        prefix = field.sign(negative)
        value = (1 << bits) - value if negative else value
    digits = format(value, field.conversion if field.conversion in "oxX" else "d")
    if field.precision is not None:
        digits = digits.lstrip("0").zfill(field.precision)
    if "#" in field.flags:
        if field.conversion == "o" and not digits.startswith("0"):
            digits = "0" + digits
        elif field.conversion in "xX" and value:
            prefix = "0" + field.conversion
    return field.pad(digits, prefix, zeros=field.precision is None)


def _format_float(field: _Field, value: float) -> str:
    style = field.conversion.lower()
    prefix = field.sign(math.copysign(1, value) < 0)
    if not math.isfinite(value):
        body = str(abs(value))
    elif style == "a":
        prefix, body = prefix + "0x", _hexadecimal(field, abs(value))
    else:
        alternative = "#" if "#" in field.flags else ""
        precision = 6 if field.precision is None else field.precision
        body = f"%{alternative}.{precision}{style}" % abs(value)
    text = field.pad(body, prefix, zeros=math.isfinite(value))
    return text.upper() if field.conversion.isupper() else text


def _hexadecimal(field: _Field, value: float) -> str:
    exponent = max(math.frexp(value)[1] - 1, -1022) if value else 0
    places = 13 if field.precision is None else field.precision
    scaled = round(Fraction(value) / Fraction(2) ** exponent * 16**places)
    digits = f"{scaled:0{places + 1}x}"
    fraction = digits[1:].rstrip("0") if field.precision is None else digits[1:]
    point = "." if fraction or "#" in field.flags else ""
    return f"{digits[0]}{point}{fraction}p{exponent:+d}"
