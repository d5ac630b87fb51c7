"""Tells a kernel of its images and samplers, in the form that the built-ins read."""

import functools
import struct
from collections.abc import Sequence

from aiocl._core.bytecode import IMAGE_FIELDS, Encoding, ImageDescription
from aiocl._devices.interpreter.image_formats import MOST_BYTES
from aiocl._model import (
    AddressingMode,
    Argument,
    FilterMode,
    ImageLayout,
    Sampler,
    image_in,
)

# These are OpenCL C's CLK_ constants, as Clang and the library's prelude.h have them.
_SAMPLER_BITS: dict[int, int] = {
    **{mode: 2 * position for position, mode in enumerate(AddressingMode)},
    **{FilterMode.NEAREST: 0x10, FilterMode.LINEAR: 0x20},
}
_DESCRIPTION = struct.Struct(f"{IMAGE_FIELDS}I")


def add_images(values: list[object], arguments: Sequence[Argument], is_watched: bool) -> None:
    """Turn the samplers among a launch's `values` into bytes, and append what its images are."""
    for position, argument in enumerate(arguments):
        if isinstance(argument, Sampler):
            values[position] = _sampler_bytes(argument)
        elif layout := image_in(argument):
            values.append(_describe(layout, position, is_watched))


def _sampler_bytes(sampler: Sampler) -> bytes:
    bits = _SAMPLER_BITS[sampler.addressing] | _SAMPLER_BITS[sampler.filter]
    return (bits | sampler.normalized_coords).to_bytes(8, "little")


@functools.lru_cache(256)
def _describe(layout: ImageLayout, parameter: int, is_watched: bool) -> bytes:
    """A watched launch moves each channel alone, so that an unspecified one spoils no other."""
    format, (row, plane) = layout.format, layout.pitches
    is_one_unit = format.is_packed or (format.pixel_bytes <= 4 and not is_watched)
    read_masks, written_masks = (
        tuple((1 << field.width) - 1 if field else 0 for field in fields)
        for fields in (format.read_fields, format.written_fields)
    )
    description = ImageDescription(
        parameter,
        layout.size,
        (format.pixel_bytes, min(row, MOST_BYTES), min(plane, MOST_BYTES)),
        format.order,
        format.type,
        Encoding.SRGB if format.is_srgb else Encoding[format.type.name.partition("_")[0]],
        format.pixel_bytes // (1 if is_one_unit else format.elements),
        is_one_unit,
        tuple(field.position if field else 0 for field in format.read_fields),
        read_masks,
        written_masks,
    )
    parts = (part if isinstance(part, tuple) else (part,) for part in description)
    return _DESCRIPTION.pack(*(field for part in parts for field in part))
