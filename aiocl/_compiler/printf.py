"""Turn one recorded call of OpenCL C's `printf` into its output."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def format_printf(
    format: bytes, arguments: Sequence[NDArray[Any]], read_string: Callable[[int], bytes]
) -> bytes:
    """Format `arguments`, each an array of its components, as `format` says.

    A directive that is malformed, or has no argument of a fitting kind, is printed as it stands.
    """
    remaining = iter(arguments)

    def expand(directive: re.Match[str]) -> str:
        if directive["conversion"] == "%":
            return "%"
        field = _read_field(directive, remaining)
        argument = next(remaining, None)
        if field is None or argument is None:
            return directive[0]
        if (field.conversion in "fFeEgGaA") != (argument.dtype.kind == "f"):
            return directive[0]
        values = argument.tolist()[: int(directive["vector"][1:]) if directive["vector"] else 1]
        if argument.dtype.kind == "f":
            return ",".join(_format_float(field, value) for value in values)
        if field.conversion in "csp":
            return _format_text(field, values[0], read_string)
        bits = 8 * argument.itemsize
        if directive["length"] or not directive["vector"]:
            bits = min(bits, _LENGTH_BITS.get(directive["length"], 64))
        return ",".join(_format_integer(field, value, bits) for value in values)

    # Latin-1 maps bytes to characters one to one, so widths count bytes as in C.
    return _DIRECTIVE.sub(expand, format.decode("latin-1")).encode("latin-1")


def _read_field(directive: re.Match[str], remaining: Iterator[NDArray[Any]]) -> _Field | None:
    def number(text: str) -> int:
        if text != "*":
            return int(text or 0)
        argument = next(remaining, None)
        if argument is None or argument.dtype.kind == "f":
            return 0
        return int(argument.astype(np.int32)[0])

    width = number(directive["width"] or "")
    precision = -1 if directive["precision"] is None else number(directive["precision"])
    if max(abs(width), precision) > _LONGEST_FIELD:
        return None
    flags = directive["flags"] + ("-" if width < 0 else "")
    return _Field(flags, abs(width), None if precision < 0 else precision, directive["conversion"])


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
