"""The colour of an image's fill, and the pixel that it becomes.

The pixel is what `write_image*` would store. The interpreter's library has those same rules.
"""

from __future__ import annotations

from typing import Any

from aiocl._host.elements import Array, converted
from aiocl._model import ImageFormat, invalid, np

_COMPONENTS = {"f": "float32", "i": "int32", "ui": "uint32"}


def colour_of(value: Any, format: ImageFormat) -> Array:
    """Red, green, blue and alpha, from one number for all, four numbers, or C's bytes of those."""
    component = np.dtype(_COMPONENTS[format.suffix])
    try:
        is_raw = isinstance(value, bytes)
        numbers = np.frombuffer(value, component) if is_raw else converted(value, component)
        return np.broadcast_to(numbers, 4)
    except (TypeError, ValueError, ArithmeticError):
        raise invalid(
            f"a colour of {format} is one {component} or four (red, green, blue, alpha),"
            f" not {value!r}"
        ) from None


def pixel_of(colour: Array, format: ImageFormat) -> bytes:
    if format.is_srgb:
        colour = np.append(_to_srgb(colour[:3]), colour[3])
    pixel = 0
    for value, field in zip(colour, format.written_fields, strict=True):
        if field is not None:
            bits = _bits_of(value, field.width, format)
            pixel |= bits % (1 << field.width) << field.position
    return pixel.to_bytes(format.pixel_bytes, "little")


def _bits_of(value: Any, width: int, format: ImageFormat) -> int:
    kind = format.element[0]
    if kind == "f":
        with np.errstate(over="ignore"):
            return int.from_bytes(value.astype(format.element).tobytes(), "little")
    highest = (1 << width - (kind == "i")) - 1
    if format.is_normalized:
        value = np.clip(np.nan_to_num(value), -(kind == "i"), 1)
        return int(np.rint(np.float32(value) * np.float32(highest)))
    return max(~highest if kind == "i" else 0, min(int(value), highest))


def _to_srgb(linear: Array) -> Array:
    linear = np.clip(np.nan_to_num(linear), 0, 1)
    srgb: Array = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return srgb
