"""A driver's images and samplers, and the calls that move their pixels."""

import ctypes
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from aiocl._devices.driver.api import DriverObject, check, create, loader, query, words
from aiocl._model import (
    Allocation,
    Error,
    FillImage,
    ImageFormat,
    ImageLayout,
    ImageType,
    MappedRange,
    MemFlags,
    Place,
    Sampler,
    Transfer,
    image_in,
)
from aiocl._model.capi import IMAGE_DESCRIPTOR, IMAGE_FORMAT

_Pitches = tuple[int, int]
_ACCESSES = (
    MemFlags.READ_ONLY,
    MemFlags.WRITE_ONLY,
    MemFlags.READ_WRITE,
    MemFlags.KERNEL_READ_AND_WRITE,
)


class Formats:
    """A context's formats. All are asked for at first, since a loop must not call the driver."""

    def __init__(self, context: int, has_images: bool) -> None:
        asked = product(ImageType, _ACCESSES) if has_images else ()
        self._answers = {question: _query_formats(context, *question) for question in asked}

    def of(self, type: ImageType, access: MemFlags) -> Sequence[ImageFormat]:
        formats = []
        for pair in IMAGE_FORMAT.iter_unpack(self._answers.get((type, access), b"")):
            with suppress(Error):  # It is a vendor's own.
                formats.append(ImageFormat(*pair))
        return formats


def _query_formats(context: int, type: ImageType, access: int) -> bytes:
    ask, count = loader().clGetSupportedImageFormats, ctypes.c_uint32()
    # A driver refuses the flag for `read_write` images if it is older than those.
    if ask(context, access, type, 0, None, ctypes.byref(count)) or not count.value:
        return b""
    answer = ctypes.create_string_buffer(IMAGE_FORMAT.size * count.value)
    check(ask(context, access, type, count.value, answer, None), "list its image formats")
    return answer.raw


def create_image(context: int, allocation: Allocation, flags: int, host: int, parent: int) -> int:
    layout = allocation.image
    assert layout is not None
    sizes = dict(zip(layout.type.axes, layout.size, strict=False))
    has_pitches = host or (parent and layout.type is ImageType.IMAGE2D and not _is_view(allocation))
    descriptor = IMAGE_DESCRIPTOR.pack(
        layout.type,
        *(sizes.get(axis, 0) for axis in ("x", "y", "z", "layer")),
        *(_as_in_c(layout, layout.pitches) if has_pitches else (0, 0)),
        *(0, 0, parent),
    )
    format = IMAGE_FORMAT.pack(layout.format.order, layout.format.type)
    doing = f"allocate {allocation}"
    return create(loader().clCreateImage, doing, context, flags, format, descriptor, host)


def _is_view(allocation: Allocation) -> bool:
    return allocation.parent is not None and allocation.parent.image is not None


def create_sampler(program: DriverObject, sampler: Sampler) -> DriverObject:
    """A `cl_sampler` in the context of that program."""
    cl, modes = loader(), (bool(sampler.normalized_coords), sampler.addressing, sampler.filter)
    context = query(cl.clGetProgramInfo, "PROGRAM_CONTEXT", program.value)
    value = create(cl.clCreateSampler, "make a sampler", context, *modes)
    return DriverObject(value, cl.clReleaseSampler, program)


def transfer_call(transfer: Transfer, target: int, source: int) -> tuple[Any, tuple[object, ...]]:
    """The function, and its arguments after the queue. `target` and `source` are `cl_mem`s or 0."""
    cl, (to, out_of, region, _) = loader(), transfer
    layout, *box = _box(out_of if image_in(out_of) else to, region)
    if not target:
        return cl.clEnqueueReadImage, (source, 0, *box, *_as_in_c(layout, to.pitches), to.offset)
    if not source:
        pitches = _as_in_c(layout, out_of.pitches)
        return cl.clEnqueueWriteImage, (target, 0, *box, *pitches, out_of.offset)
    if not image_in(to):
        return cl.clEnqueueCopyImageToBuffer, (source, target, *box, to.offset)
    if not image_in(out_of):
        return cl.clEnqueueCopyBufferToImage, (source, target, out_of.offset, *box)
    return cl.clEnqueueCopyImage, (source, target, box[0], *_box(to, region)[1:])


def enqueue_fill(fill: FillImage, image: int, queue: int, events: Sequence[object]) -> int:
    _, *box = _box(fill.target, fill.region)
    return int(loader().clEnqueueFillImage(queue, image, fill.colour, *box, *events))


def enqueue_map(
    mapping: MappedRange, flags: int, image: int, queue: int, events: Sequence[object]
) -> int:
    """Give `mapping` the address and the pitches that the driver chooses."""
    layout, *box = _box(mapping.place, mapping.region)
    code, row, plane = ctypes.c_int32(), words([0]), words([0])
    address = loader().clEnqueueMapImage(
        queue, image, 0, flags, *box, row, plane, *events, ctypes.byref(code)
    )
    between_rows = plane[0] if layout.type is ImageType.IMAGE1D_ARRAY else row[0]
    mapping.address, mapping.pitches = address or 0, (between_rows, plane[0])
    return code.value


def _box(place: Place, region: tuple[int, int, int]) -> tuple[ImageLayout, Any, Any]:
    """The image that `place` is in, and the origin and the region there, as C takes them."""
    layout = image_in(place)
    assert layout is not None
    return layout, words(layout.origin_at(place.offset)), words(layout.in_pixels(region))


def _as_in_c(layout: ImageLayout, pitches: _Pitches) -> _Pitches:
    if layout.type is ImageType.IMAGE1D_ARRAY:  # Drivers differ on which lies between its layers.
        return pitches[0], pitches[0]
    return pitches if len(layout.type.axes) == 3 else (pitches[0], 0)
