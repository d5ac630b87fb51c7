"""Images and samplers, as data: their enumerations, the formats of pixels, and layouts."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from aiocl._model.enums import ErrorCode
from aiocl._model.errors import Error
from aiocl._model.lazy import cached_property
from aiocl._model.validation import invalid, member_of

Triple = tuple[int, int, int]
Pitches = tuple[int, int]


class ImageType(IntEnum):
    """How an image's pixels are arranged."""

    IMAGE2D = 0x10F1
    IMAGE3D = 0x10F2
    IMAGE2D_ARRAY = 0x10F3
    IMAGE1D = 0x10F4
    IMAGE1D_ARRAY = 0x10F5
    IMAGE1D_BUFFER = 0x10F6

    @cached_property
    def axes(self) -> tuple[str, ...]:
        """What an origin's coordinates are called, from the one that changes fastest in memory."""
        return ("x", "y", "z")[: int(self.name[5])] + ("layer",) * self.name.endswith("ARRAY")


class ChannelOrder(IntEnum):
    """Which channels a pixel has, in the order of memory."""

    R = 0x10B0
    A = 0x10B1
    RG = 0x10B2
    RA = 0x10B3
    RGB = 0x10B4
    RGBA = 0x10B5
    BGRA = 0x10B6
    ARGB = 0x10B7
    INTENSITY = 0x10B8
    LUMINANCE = 0x10B9
    Rx = 0x10BA
    RGx = 0x10BB
    RGBx = 0x10BC
    DEPTH = 0x10BD
    sRGB = 0x10BF
    sRGBx = 0x10C0
    sRGBA = 0x10C1
    sBGRA = 0x10C2
    ABGR = 0x10C3


class ChannelType(IntEnum):
    """What a channel holds. A kernel reads a normalized integer (`NORM`) as a float."""

    SNORM_INT8 = 0x10D0
    SNORM_INT16 = 0x10D1
    UNORM_INT8 = 0x10D2
    UNORM_INT16 = 0x10D3
    UNORM_SHORT_565 = 0x10D4
    UNORM_SHORT_555 = 0x10D5
    UNORM_INT_101010 = 0x10D6
    SIGNED_INT8 = 0x10D7
    SIGNED_INT16 = 0x10D8
    SIGNED_INT32 = 0x10D9
    UNSIGNED_INT8 = 0x10DA
    UNSIGNED_INT16 = 0x10DB
    UNSIGNED_INT32 = 0x10DC
    HALF_FLOAT = 0x10DD
    FLOAT = 0x10DE
    UNORM_INT_101010_2 = 0x10E0


class AddressingMode(IntEnum):
    """What a sampler gives for coordinates outside the image."""

    NONE = 0x1130
    CLAMP_TO_EDGE = 0x1131
    CLAMP = 0x1132
    REPEAT = 0x1133
    MIRRORED_REPEAT = 0x1134


class FilterMode(IntEnum):
    """Whether a sampler takes the nearest pixel, or blends those around a point."""

    NEAREST = 0x1140
    LINEAR = 0x1141


@dataclass(frozen=True)
class Sampler:
    """The argument for a `sampler_t`. It is a plain value, which suits any context."""

    addressing: AddressingMode = AddressingMode.CLAMP_TO_EDGE
    filter: FilterMode = FilterMode.NEAREST
    normalized_coords: bool = False
    """Whether coordinates run from 0 to 1 across the image, instead of counting its pixels."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "addressing", member_of(AddressingMode, self.addressing))
        object.__setattr__(self, "filter", member_of(FilterMode, self.filter))
        if self.normalized_coords not in (False, True):
            raise invalid(f"normalized_coords must be true or false, not {self.normalized_coords}")
        if self.addressing >= AddressingMode.REPEAT and not self.normalized_coords:
            raise invalid(f"the addressing mode {self.addressing.name} needs normalized_coords")


class Field(NamedTuple):
    """Where a channel is in its pixel, in bits."""

    position: int
    width: int


_Order, _Type = ChannelOrder, ChannelType
_ELEMENTS = {
    **{_Type.SNORM_INT8: "i1", _Type.SNORM_INT16: "i2"},
    **{_Type.UNORM_INT8: "u1", _Type.UNORM_INT16: "u2"},
    **{_Type.SIGNED_INT8: "i1", _Type.SIGNED_INT16: "i2", _Type.SIGNED_INT32: "i4"},
    **{_Type.UNSIGNED_INT8: "u1", _Type.UNSIGNED_INT16: "u2", _Type.UNSIGNED_INT32: "u4"},
    **{_Type.HALF_FLOAT: "f2", _Type.FLOAT: "f4"},
}
# A packed type has all the channels in one integer, with red in its highest bits.
_PACKED_WIDTHS = {
    _Type.UNORM_SHORT_565: (5, 6, 5),
    _Type.UNORM_SHORT_555: (5, 5, 5),
    _Type.UNORM_INT_101010: (10, 10, 10),
    _Type.UNORM_INT_101010_2: (10, 10, 10, 2),
}
# These orders have one channel, which a kernel writes as red and reads in all of these.
_SPREAD = {_Order.DEPTH: "R", _Order.LUMINANCE: "RGB", _Order.INTENSITY: "RGBA"}


@dataclass(frozen=True)
class ImageFormat:
    """The channels of a pixel, and what each holds."""

    order: ChannelOrder
    type: ChannelType

    def __post_init__(self) -> None:
        code = ErrorCode.INVALID_IMAGE_FORMAT_DESCRIPTOR
        object.__setattr__(self, "order", member_of(ChannelOrder, self.order, code))
        object.__setattr__(self, "type", member_of(ChannelType, self.type, code))
        if self.is_packed:
            has_alpha = len(_PACKED_WIDTHS[self.type]) == 4
            if self.order not in ((_Order.RGBA,) if has_alpha else (_Order.RGB, _Order.RGBx)):
                needed = "RGBA" if has_alpha else "RGB or RGBx"
                raise Error(f"{self.type.name} needs {needed}, not {self.order.name}", code)
        elif self.pixel_bytes.bit_count() != 1:
            raise Error(f"a pixel of {self} would have {self.pixel_bytes} bytes; use RGBA", code)

    def __str__(self) -> str:
        return f"{self.order.name} {self.type.name}"

    @property
    def is_packed(self) -> bool:
        return self.type in _PACKED_WIDTHS

    @property
    def is_srgb(self) -> bool:
        return self.order.name.startswith("s")

    @property
    def is_normalized(self) -> bool:
        return "NORM" in self.type.name

    @property
    def suffix(self) -> str:
        """What ends the names of the built-ins that suit it, such as `read_imageui`."""
        return {"SIGNED": "i", "UNSIGNED": "ui"}.get(self.type.name.partition("_")[0], "f")

    @cached_property
    def element(self) -> str:
        """NumPy's code for what an array of such pixels holds: a channel, or a packed pixel."""
        if self.is_packed:
            return "u2" if sum(_PACKED_WIDTHS[self.type]) <= 16 else "u4"
        return _ELEMENTS[self.type]

    @property
    def elements(self) -> int:
        """How many of those a pixel has."""
        return 1 if self.is_packed else len(self._stored)

    @cached_property
    def pixel_bytes(self) -> int:
        return int(self.element[1]) * self.elements

    @cached_property
    def written_fields(self) -> tuple[Field | None, ...]:
        """Where a write puts red, green, blue and alpha. None is for a channel that it drops."""
        if self.is_packed:
            widths = _PACKED_WIDTHS[self.type]
            fields = [Field(sum(widths[i + 1 :]), width) for i, width in enumerate(widths)]
        else:
            width = 8 * int(self.element[1])
            fields = [Field(i * width, width) for i in range(self.elements)]
        return tuple(map(dict(zip(self._stored, fields, strict=False)).get, "RGBA"))

    @property
    def read_fields(self) -> tuple[Field | None, ...]:
        """Where a read finds them. A channel that is None reads as 0 or, for alpha, as 1."""
        fields = self.written_fields
        if self.order not in _SPREAD:
            return fields
        return tuple(fields[0] if channel in _SPREAD[self.order] else None for channel in "RGBA")

    @property
    def _stored(self) -> str:
        return "R" if self.order in _SPREAD else self.order.name.removeprefix("s")


class ImageLayout(NamedTuple):
    """An image's pixels in memory. Its rows are what the second of its `type.axes` counts."""

    type: ImageType
    format: ImageFormat
    size: Triple
    """Pixels along each axis, and 1 for an axis that it lacks."""
    pitches: Pitches
    """The bytes from one row to the next, and from one slice to the next."""

    def __str__(self) -> str:
        return f"{' x '.join(map(str, self.size[: len(self.type.axes)]))}, {self.format}"

    @property
    def nbytes(self) -> int:
        """Those of the pixels alone, without the gaps between rows."""
        return math.prod(self.size) * self.format.pixel_bytes

    def offset_of(self, origin: Triple) -> int:
        x, y, z = origin
        return x * self.format.pixel_bytes + y * self.pitches[0] + z * self.pitches[1]

    def origin_at(self, offset: int) -> Triple:
        z, rest = divmod(offset, self.pitches[1])
        y, x = divmod(rest, self.pitches[0])
        return x // self.format.pixel_bytes, y, z

    def pixel_at(self, offset: int) -> str:
        """Its coordinates, for a message."""
        return f"({', '.join(map(str, self.origin_at(offset)[: len(self.type.axes)]))})"

    def in_bytes(self, region: Triple) -> Triple:
        """A region of pixels as a transfer has it: bytes in a row, rows, slices."""
        return region[0] * self.format.pixel_bytes, region[1], region[2]

    def in_pixels(self, region: Triple) -> Triple:
        return region[0] // self.format.pixel_bytes, region[1], region[2]


def span_of(region: Triple, pitches: Pitches) -> int:
    """The bytes from the first of a region to its last. `region[0]` is in bytes."""
    return region[0] + (region[1] - 1) * pitches[0] + (region[2] - 1) * pitches[1]
