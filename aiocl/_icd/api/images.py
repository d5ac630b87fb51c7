"""Images and the commands on them."""

import struct
from collections.abc import Callable
from typing import Any

from aiocl._core.blocks import load_words
from aiocl._host import (
    Event,
    ImagePart,
    RawMemory,
    allocation_of,
    create_raw_image,
    devices_with_images,
    mapped_address,
)
from aiocl._icd.dispatch import Waits, implements, info_function
from aiocl._icd.memory import (
    load_bytes,
    load_properties,
    required,
    store_bytes,
    store_optional_int32,
    store_words,
)
from aiocl._icd.objects import ContextHandle, MemHandle, Properties, QueueHandle
from aiocl._model import (
    ChannelOrder,
    Error,
    ErrorCode,
    ImageFormat,
    ImageLayout,
    ImageType,
    invalid,
    member_of,
)
from aiocl._model.capi import IMAGE_DESCRIPTOR, IMAGE_FORMAT

_BAD_DESCRIPTOR = ErrorCode.INVALID_IMAGE_DESCRIPTOR


def _load(layout: struct.Struct, address: int, name: str, code: int) -> tuple[Any, ...]:
    return layout.unpack(load_bytes(required(address, name, code), layout.size))


def _load_format(context: ContextHandle, address: int) -> ImageFormat:
    devices_with_images(context.context)
    code = ErrorCode.INVALID_IMAGE_FORMAT_DESCRIPTOR
    return ImageFormat(*_load(IMAGE_FORMAT, address, "image_format", code))


def _create(
    context: ContextHandle,
    flags: int,
    layout: ImageLayout,
    host: int,
    parent: MemHandle | None = None,
    properties: Properties = None,
) -> MemHandle:
    shared = parent.memory if parent else None
    image = create_raw_image(context.context, flags, layout, host, shared)
    handle = MemHandle(image, context, image.flags if parent else flags, properties, parent)
    handle.given_pitches = parent.given_pitches if parent and parent.is_image else layout.pitches
    return handle


@implements("clCreateImage")
def create_image(
    context: ContextHandle,
    flags: int,
    format_at: int,
    descriptor_at: int,
    host: int,
    properties: Properties = None,
) -> MemHandle:
    format = _load_format(context, format_at)
    descriptor = _load(IMAGE_DESCRIPTOR, descriptor_at, "image_desc", _BAD_DESCRIPTOR)
    kind, width, height, depth, layers, row, plane, levels, samples, mem = descriptor
    type = member_of(ImageType, kind, _BAD_DESCRIPTOR)
    if levels or samples:
        raise Error("num_mip_levels and num_samples must be 0", _BAD_DESCRIPTOR)
    if mem and mem not in MemHandle.live:
        raise MemHandle.refusal(mem, _BAD_DESCRIPTOR)
    if type is ImageType.IMAGE1D_BUFFER and not mem:
        raise Error("an IMAGE1D_BUFFER needs a buffer", _BAD_DESCRIPTOR)
    sizes = {"x": width, "y": height, "z": depth, "layer": layers}
    x, y, z, *_ = *(sizes[axis] for axis in type.axes), 1, 1
    parent = MemHandle.given_to("clCreateImage", mem) if mem else None
    layout = ImageLayout(type, format, (x, y, z), (row, plane))
    return _create(context, flags, layout, host, parent, properties)


@implements("clCreateImageWithProperties")
def create_image_with(
    context: ContextHandle, properties: int, flags: int, format: int, descriptor: int, host: int
) -> MemHandle:
    known = load_properties(properties, (), ErrorCode.INVALID_PROPERTY)
    return create_image(context, flags, format, descriptor, host, known)


def _create_as_of_old(
    context: ContextHandle, flags: int, layout: ImageLayout, host: int
) -> MemHandle:
    """These calls have no descriptor, so a bad pitch is a bad size."""
    try:
        return _create(context, flags, layout, host)
    except Error as error:
        if error.code == _BAD_DESCRIPTOR:
            raise Error(str(error), ErrorCode.INVALID_IMAGE_SIZE) from None
        raise


@implements("clCreateImage2D")
def create_2d(
    context: ContextHandle, flags: int, format: int, width: int, height: int, row: int, host: int
) -> MemHandle:
    size = width, height, 1
    layout = ImageLayout(ImageType.IMAGE2D, _load_format(context, format), size, (row, 0))
    return _create_as_of_old(context, flags, layout, host)


@implements("clCreateImage3D")
def create_3d(context: ContextHandle, flags: int, format: int, *rest: int) -> MemHandle:
    width, height, depth, row, plane, host = rest
    size = width, height, depth
    layout = ImageLayout(ImageType.IMAGE3D, _load_format(context, format), size, (row, plane))
    if depth == 1:
        raise Error("clCreateImage3D needs a depth above 1", ErrorCode.INVALID_IMAGE_SIZE)
    return _create_as_of_old(context, flags, layout, host)


@implements("clGetSupportedImageFormats")
def image_formats(
    context: ContextHandle, flags: int, type: ImageType, capacity: int, target: int, count: int
) -> None:
    if target and not capacity:
        raise invalid("there is a list of formats but no room in it")
    formats = context.context.image_formats(type, flags)
    if target:
        packed = (IMAGE_FORMAT.pack(one.order, one.type) for one in formats[:capacity])
        store_bytes(target, b"".join(packed))
    store_optional_int32(count, len(formats))


def _part(mem: MemHandle, origin: int, region: int) -> ImagePart:
    image = mem.image
    x, y, z = load_words(required(origin, "an origin"), 3)
    width, height, depth = load_words(required(region, "the region"), 3)
    return ImagePart(image, (x, y, z), (width, height, depth), ())


@implements("clEnqueueReadImage")
def read(
    queue: QueueHandle,
    mem: MemHandle,
    blocks: int,
    origin: int,
    region: int,
    row: int,
    plane: int,
    host: int,
    waits: Waits,
) -> Event:
    target = RawMemory(host, is_awaited=bool(blocks), pitches=(row, plane))
    return queue.queue.enqueue_read(_part(mem, origin, region), target, wait_for=waits)


@implements("clEnqueueWriteImage")
def write(
    queue: QueueHandle,
    mem: MemHandle,
    blocks: int,
    origin: int,
    region: int,
    row: int,
    plane: int,
    host: int,
    waits: Waits,
) -> Event:
    source = RawMemory(host, is_awaited=bool(blocks), pitches=(row, plane))
    return queue.queue.enqueue_write(_part(mem, origin, region), source, wait_for=waits)


@implements("clEnqueueCopyImage")
def copy(
    queue: QueueHandle,
    source: MemHandle,
    target: MemHandle,
    source_origin: int,
    target_origin: int,
    region: int,
    waits: Waits,
) -> Event:
    out_of, into = _part(source, source_origin, region), _part(target, target_origin, region)
    return queue.queue.enqueue_copy(into, out_of, wait_for=waits)


@implements("clEnqueueCopyImageToBuffer")
def copy_to_buffer(
    queue: QueueHandle,
    source: MemHandle,
    target: MemHandle,
    origin: int,
    region: int,
    offset: int,
    waits: Waits,
) -> Event:
    part = _part(source, origin, region)
    return queue.queue.enqueue_copy(target.buffer, part, target_offset=offset, wait_for=waits)


@implements("clEnqueueCopyBufferToImage")
def copy_from_buffer(
    queue: QueueHandle,
    source: MemHandle,
    target: MemHandle,
    offset: int,
    origin: int,
    region: int,
    waits: Waits,
) -> Event:
    part = _part(target, origin, region)
    return queue.queue.enqueue_copy(part, source.buffer, source_offset=offset, wait_for=waits)


@implements("clEnqueueFillImage")
def fill(
    queue: QueueHandle, mem: MemHandle, colour: int, origin: int, region: int, waits: Waits
) -> Event:
    part = _part(mem, origin, region)
    size = 4 if part.image.format.order is ChannelOrder.DEPTH else 16
    data = load_bytes(required(colour, "the colour"), size)
    return queue.queue.enqueue_fill(part, data, wait_for=waits)


@implements("clEnqueueMapImage")
def map_image(
    queue: QueueHandle,
    mem: MemHandle,
    blocks: int,
    flags: int,
    origin: int,
    region: int,
    row_out: int,
    plane_out: int,
    waits: Waits,
) -> tuple[Event, int]:
    part, layout = _part(mem, origin, region), allocation_of(mem.image).image
    assert layout is not None
    row, plane = layout.pitches
    if layout.type is ImageType.IMAGE1D_ARRAY:
        row, plane = mem.given_pitches[0] or layout.in_bytes(layout.size)[0], row
    elif len(layout.type.axes) < 3:
        plane = 0
    required(row_out, "image_row_pitch")
    if plane:
        required(plane_out, "image_slice_pitch")
    mapped = queue.queue.map(part, flags, wait_for=waits)
    store_words(row_out, [row])
    if plane_out:
        store_words(plane_out, [plane])
    return mapped.event, mapped_address(mapped)


def _size_in(axis: str) -> Callable[[MemHandle], int]:
    return lambda mem: dict(zip(mem.image.type.axes, mem.image.size, strict=True)).get(axis, 0)


def _row_pitch(mem: MemHandle) -> int:
    return mem.given_pitches[0] or mem.image.size[0] * mem.image.format.pixel_bytes


def _slice_pitch(mem: MemHandle) -> int:
    if mem.image.type.axes[-1] not in ("z", "layer"):
        return 0
    return mem.given_pitches[1] or _row_pitch(mem) * (_size_in("y")(mem) or 1)


_image_info = info_function(
    {
        "IMAGE_FORMAT": lambda mem: (mem.image.format.order, mem.image.format.type),
        "IMAGE_ELEMENT_SIZE": lambda mem: mem.image.format.pixel_bytes,
        "IMAGE_ROW_PITCH": _row_pitch,
        "IMAGE_SLICE_PITCH": _slice_pitch,
        "IMAGE_WIDTH": _size_in("x"),
        "IMAGE_HEIGHT": _size_in("y"),
        "IMAGE_DEPTH": _size_in("z"),
        "IMAGE_ARRAY_SIZE": _size_in("layer"),
        "IMAGE_BUFFER": lambda mem: (
            mem.parent.lend() if mem.parent and not mem.parent.is_image else 0
        ),
        "IMAGE_NUM_MIP_LEVELS": lambda mem: 0,
        "IMAGE_NUM_SAMPLES": lambda mem: 0,
    }
)


@implements("clGetImageInfo")
def image_info(mem: MemHandle, query: int) -> bytes:
    _ = mem.image  # It refuses a buffer.
    return _image_info(mem, query)
