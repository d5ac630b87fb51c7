"""Checks the arguments of the commands on images, and makes their operations.

To the rest of aiocl, an image's pixels are bytes in rows, so a read, write or copy is the same
`Transfer` as a rectangular one between buffers.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from aiocl._host import transfers
from aiocl._host.arrays import RawMemory
from aiocl._host.colours import colour_of, pixel_of
from aiocl._host.elements import byte
from aiocl._host.image_rules import Pitches, Triple, check_usable
from aiocl._host.images import Image, ImagePart
from aiocl._host.memory import Buffer
from aiocl._host.transfers import NO_HOST_READ, NO_HOST_WRITE, Side
from aiocl._model import (
    CommandType,
    Error,
    ErrorCode,
    FillImage,
    ImageType,
    MappedRange,
    Place,
    Staging,
    Transfer,
    invalid,
    natural,
    span_of,
)

if TYPE_CHECKING:
    from aiocl._host.queue import Queue

Pixels = Image | ImagePart


def part_of(pixels: Pixels, offset: int = 0, size: int | None = None) -> ImagePart:
    """`offset` and `size` are what the command takes for a buffer, and must not be given."""
    if offset or size is not None:
        raise invalid("an image has no offset or size in bytes: name a part, as in image[2:5, :]")
    if isinstance(pixels, ImagePart):
        return pixels
    return ImagePart(pixels, (0, 0, 0), pixels._layout.size, pixels.shape)


def read(queue: Queue, part: ImagePart, out: Any) -> Transfer:
    source, region = _inside(queue, part, NO_HOST_READ)
    target, is_awaited = _on_host(part, out, True, region)
    return Transfer(target, source, region, is_awaited)


def write(queue: Queue, part: ImagePart, data: Any) -> Transfer:
    target, region = _inside(queue, part, NO_HOST_WRITE)
    source, is_awaited = _on_host(part, data, False, region)
    return Transfer(target, source, region, is_awaited)


def copy(
    queue: Queue,
    target: Pixels | Buffer,
    source: Pixels | Buffer,
    size: int | None,
    target_offset: int,
    source_offset: int,
) -> tuple[CommandType, Transfer]:
    """One side or both are pixels. In a buffer, their rows follow each other with no gap."""
    if not isinstance(target, Pixels):
        assert isinstance(source, Pixels)
        kind, part = CommandType.COPY_IMAGE_TO_BUFFER, part_of(source, source_offset, size)
        out_of, region = _inside(queue, part)
        into = _in_buffer(queue, target, target_offset, part, region)
    elif not isinstance(source, Pixels):
        kind, part = CommandType.COPY_BUFFER_TO_IMAGE, part_of(target, target_offset, size)
        into, region = _inside(queue, part)
        out_of = _in_buffer(queue, source, source_offset, part, region)
    else:
        kind = CommandType.COPY_IMAGE
        parts = part_of(target, target_offset, size), part_of(source, source_offset)
        (into, _), (out_of, region) = (_inside(queue, part) for part in parts)
        _check_alike(*parts)
    transfer = Transfer(into, out_of, region)
    transfers.refuse_overlap(transfer)
    return kind, transfer


def fill(queue: Queue, part: ImagePart, colour: Any) -> FillImage:
    target, region = _inside(queue, part)
    components = colour_of(colour, part.image.format)
    return FillImage(target, region, components.tobytes(), pixel_of(components, part.image.format))


def mapping(queue: Queue, part: ImagePart, flags: int) -> MappedRange:
    bits = transfers.map_flags(flags)
    (storage, offset, pitches, _), region = _inside(queue, part, transfers.forbidding(bits))
    assert storage is not None
    address = storage.allocation.address and storage.allocation.address + offset
    mapped = MappedRange(storage, offset, span_of(region, pitches), bits, address, region, pitches)
    transfers.refuse_second_writer(queue, part.image, mapped)
    return mapped


def _inside(queue: Queue, part: ImagePart, forbidden: int = 0) -> tuple[Place, Triple]:
    """Where the part starts in its image, and its region in bytes."""
    storage, layout = transfers.usable_storage(queue, part.image, forbidden), part.image._layout
    check_usable(queue.device, layout)
    place = Place(storage, layout.offset_of(part.origin), layout.pitches)
    return place, layout.in_bytes(part.region)


def _on_host(part: ImagePart, data: Any, written: bool, region: Triple) -> tuple[Place, bool]:
    side = transfers.host_side(data, written, part.image.dtype)
    if isinstance(data, RawMemory):
        return side.place._replace(pitches=_given_pitches(part, data, region)), side.is_awaited
    _check_shape(part, side, math.prod(region))
    return side.place._replace(pitches=_packed(region)), False


def _check_shape(part: ImagePart, side: Side, size: int) -> None:
    """A flat array will do, but one with other rows than the image's is most likely transposed."""
    owner: Any = side.place.owner
    shape = (owner.array if isinstance(owner, Staging) else owner).shape
    given, wanted = ([n for n in one if n != 1] for one in (shape, part.shape))
    is_bytes = side.dtype == byte() != part.image.dtype
    if side.room != size or (len(given) > 1 and given != wanted and not is_bytes):
        raise invalid(
            f"the array has the shape {shape} and {side.room} bytes, but those pixels of"
            f" {part.image._allocation} have {part.shape} and {size}"
        )


def _given_pitches(part: ImagePart, memory: RawMemory, region: Triple) -> Pitches:
    (row, plane), (width, rows, _), type = memory.pitches, region, part.image.type
    if 0 < row < width:
        raise invalid(f"the row pitch, {row}, is less than the region's {width} bytes")
    row = row or width
    least = row if type is ImageType.IMAGE1D_ARRAY else row * rows
    if plane and type is not ImageType.IMAGE1D_ARRAY and len(type.axes) < 3:
        raise invalid(f"the slice pitch must be 0 for an {type.name}, not {plane}")
    if 0 < plane < least:
        raise invalid(f"the slice pitch, {plane}, is less than a slice's {least} bytes")
    if type is ImageType.IMAGE1D_ARRAY:  # Its layers are its rows, a slice pitch apart.
        row, plane = plane or row, 0
    return row, plane or row * rows


def _in_buffer(queue: Queue, buffer: Any, offset: int, part: ImagePart, region: Triple) -> Place:
    side = transfers.buffer_side(queue, buffer)
    if buffer is part.image.parent and part.image.type is ImageType.IMAGE1D_BUFFER:
        message = f"{part.image._allocation} was made from the buffer on the copy's other side"
        raise Error(message, ErrorCode.INVALID_MEM_OBJECT)
    place = transfers.within(side, natural(offset, "offset"), math.prod(region))
    return place._replace(pitches=_packed(region))


def _check_alike(target: ImagePart, source: ImagePart) -> None:
    if target.image.format != source.image.format:
        raise Error(
            f"a copy does not convert {source.image.format} to {target.image.format}",
            ErrorCode.IMAGE_FORMAT_MISMATCH,
        )
    if target.region != source.region:
        raise invalid(
            f"a copy's source has {source.region} pixels and its target {target.region}:"
            " name parts of one size, as in target[:4, :8]"
        )


def _packed(region: Triple) -> Pitches:
    return region[0], region[0] * region[1]
