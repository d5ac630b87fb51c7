"""OpenCL's rules for a new image: its size, its format, its pitches and what it is made from."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from aiocl._host.memory import ACCESS, inherited_flags, new_storage, storage_within
from aiocl._model import (
    Allocation,
    AllocationKind,
    ChannelOrder,
    Device,
    Error,
    ErrorCode,
    ImageFormat,
    ImageLayout,
    ImageType,
    KernelSignature,
    MemFlags,
    Storage,
    span_of,
)

if TYPE_CHECKING:
    from aiocl._host.context import Context

Triple = tuple[int, int, int]
Pitches = tuple[int, int]

# Many drivers pad rows, so a program that takes a mapped image to be packed must fail here too.
_ROW_ALIGNMENT = 64
_COUNTED = {
    "read_only": "max_read_image_args",
    "write_only": "max_write_image_args",
    "read_write": "max_read_write_image_args",
    "sampler": "max_samplers",
}
_VIEWS = {
    *[(ChannelOrder.sRGBA, ChannelOrder.RGBA), (ChannelOrder.RGBA, ChannelOrder.sRGBA)],
    *[(ChannelOrder.sBGRA, ChannelOrder.BGRA), (ChannelOrder.BGRA, ChannelOrder.sBGRA)],
    *[(ChannelOrder.sRGBx, ChannelOrder.RGBx), (ChannelOrder.RGBx, ChannelOrder.sRGBx)],
    (ChannelOrder.DEPTH, ChannelOrder.R),
}
"""The order of an image that is made from another, and that other's."""


def devices_with_images(context: Context) -> list[Device]:
    if devices := [device for device in context.devices if device.image_support]:
        return devices
    raise Error("no device of this context has images", ErrorCode.INVALID_OPERATION)


def image_storage(
    context: Context,
    layout: ImageLayout,
    flags: MemFlags,
    host: int,
    label: str | None,
    owner: object,
) -> Storage:
    """The memory of a new image. `layout.pitches` are those of the `host` memory, or 0."""
    if host:
        layout = with_pitches(layout)
    elif any(layout.pitches):
        raise _bad_descriptor("an image with no host memory must have pitches of 0")
    else:
        row = layout.in_bytes(layout.size)[0]
        row += -row % _ROW_ALIGNMENT * (row > _ROW_ALIGNMENT)
        layout = layout._replace(pitches=(row, row * layout.size[1]))
    _check_supported(context, layout, flags)
    return new_storage(context, flags, _bytes_of(layout), host, label, owner, layout)


def storage_over(
    context: Context, parent: Storage, layout: ImageLayout, flags: int, label: str | None
) -> Storage:
    """The memory of an image that is made from a buffer, or from another image."""
    whole, own = parent.allocation, inherited_flags(flags, parent.allocation)
    devices = devices_with_images(context)
    if whole.image is not None:
        layout = _over_image(layout, whole.image)
    else:
        layout = _over_buffer(layout, whole, devices)
    _check_supported(context, layout, own)
    site = context._scheduler.locate()
    allocation = Allocation(AllocationKind.IMAGE, _bytes_of(layout), own, label, site, image=layout)
    return storage_within(context, allocation, parent)


def with_pitches(
    layout: ImageLayout, code: int = ErrorCode.INVALID_IMAGE_DESCRIPTOR
) -> ImageLayout:
    """Check the pitches that a program gave, and fill in those that are 0."""
    width, rows, _ = layout.in_bytes(layout.size)
    pixel, (row, plane) = layout.format.pixel_bytes, layout.pitches
    if row and (row < width or row % pixel):
        raise Error(
            f"the row pitch, {row}, must be at least {width} and a multiple of {pixel}", code
        )
    row = row or width
    if layout.type is ImageType.IMAGE1D_ARRAY:  # Its layers are its rows, a slice pitch apart.
        rows = 1
    elif len(layout.type.axes) < 3:
        plane = 0
    if plane and (plane < rows * row or plane % row):
        raise Error(
            f"the slice pitch, {plane}, must be at least {rows * row} and a multiple of {row}", code
        )
    if layout.type is ImageType.IMAGE1D_ARRAY:
        row, plane = plane or row, 0
    return layout._replace(pitches=(row, plane or row * layout.size[1]))


def check_usable(device: Device, layout: ImageLayout) -> None:
    """A context accepts an image that any of its devices can hold, so each use must check."""
    if not device.image_support:
        raise Error(f"{device.name!r} has no images", ErrorCode.INVALID_OPERATION)
    if problem := _excess(device, layout):
        raise Error(problem, ErrorCode.INVALID_IMAGE_SIZE)


def check_parameter_counts(kernel: KernelSignature, device: Device) -> None:
    counts = Counter(parameter.access or parameter.kind for parameter in kernel.parameters)
    counts["read_write"] += counts["write_only"] * bool(counts["read_write"])  # as specified
    for what, field in _COUNTED.items():
        if counts[what] > getattr(device, field):
            raise Error(
                f"kernel '{kernel.name}' has {counts[what]} parameters that count against the"
                f" device's {field} of {getattr(device, field)}",
                ErrorCode.OUT_OF_RESOURCES,
            )


def _check_supported(context: Context, layout: ImageLayout, flags: MemFlags) -> None:
    devices = devices_with_images(context)
    problems = [_excess(device, layout) for device in devices]
    if all(problems):
        raise Error(problems[0], ErrorCode.INVALID_IMAGE_SIZE)
    access = flags & ACCESS or MemFlags.READ_WRITE
    if access.bit_count() == 1 and layout.format not in context._image_formats(layout.type, access):
        is_readable = layout.format in context._image_formats(layout.type, MemFlags.READ_ONLY)
        raise Error(
            f"no device of this context has a {access.name} {layout.type.name} of {layout.format}"
            + ("; it can be READ_ONLY" if is_readable else ""),
            ErrorCode.IMAGE_FORMAT_NOT_SUPPORTED,
        )
    if layout.nbytes > (most := max(device.max_mem_alloc_size for device in devices)):
        raise Error(
            f"an image of {layout} needs {layout.nbytes} bytes, past the device's"
            f" max_mem_alloc_size of {most}",
            ErrorCode.MEM_OBJECT_ALLOCATION_FAILURE,
        )


def _excess(device: Device, layout: ImageLayout) -> str:
    """Why the device cannot hold an image of that size, or nothing."""
    for axis, (name, size) in enumerate(zip(layout.type.axes, layout.size, strict=False)):
        if name == "layer":
            field, most = "image_max_array_size", device.image_max_array_size
        elif layout.type is ImageType.IMAGE1D_BUFFER:
            field, most = "image_max_buffer_size", device.image_max_buffer_size
        elif layout.type is ImageType.IMAGE3D:
            field, most = "image3d_max_size", device.image3d_max_size[axis]
        else:
            field, most = "image2d_max_size", device.image2d_max_size[axis]
        if not 1 <= size <= most:
            return (
                f"the size of an {layout.type.name} in {name} must be 1 to {most}"
                f" (the device's {field}), not {size}"
            )
    return ""


def _over_buffer(layout: ImageLayout, buffer: Allocation, devices: list[Device]) -> ImageLayout:
    if layout.type not in (ImageType.IMAGE1D_BUFFER, ImageType.IMAGE2D):
        raise _bad_descriptor(f"an {layout.type.name} cannot be made from a buffer")
    layout = with_pitches(layout)
    if layout.type is ImageType.IMAGE2D:
        _check_alignments(layout, buffer, devices)
    if (needed := layout.pitches[1]) > buffer.size:
        raise Error(
            f"an image of {layout} needs {needed} bytes, which {buffer} does not have",
            ErrorCode.INVALID_IMAGE_SIZE,
        )
    return layout


def _check_alignments(layout: ImageLayout, buffer: Allocation, devices: list[Device]) -> None:
    pixel, code = layout.format.pixel_bytes, ErrorCode.INVALID_IMAGE_FORMAT_DESCRIPTOR
    if not any("cl_khr_image2d_from_buffer" in device.extensions for device in devices):
        raise Error(
            "no device of this context makes a 2D image from a buffer (cl_khr_image2d_from_buffer)",
            ErrorCode.INVALID_OPERATION,
        )
    pitch = max(device.image_pitch_alignment or 1 for device in devices)
    if layout.pitches[0] % (pitch * pixel):
        raise Error(
            f"the rows of an image that is made from a buffer must be a multiple of {pitch} pixels"
            f" apart (the device's image_pitch_alignment), not {layout.pitches[0] // pixel}",
            code,
        )
    base = max(device.image_base_address_alignment or 1 for device in devices)
    if buffer.lent_at % (base * pixel):
        raise Error(
            f"the host memory of {buffer} must start at a multiple of {base} pixels (the device's"
            " image_base_address_alignment) to be an image",
            code,
        )


def _over_image(layout: ImageLayout, other: ImageLayout) -> ImageLayout:
    if not layout.type is other.type is ImageType.IMAGE2D or layout.size != other.size:
        raise _bad_descriptor(
            f"only an IMAGE2D can be made from another, of the same size: this is an"
            f" {layout.type.name} of {layout}, and the other an {other.type.name} of {other}"
        )
    if not _can_view(layout.format, other.format):
        raise Error(
            f"an image of {other.format} cannot be seen as {layout.format}: only the order may"
            " change, to or from its sRGB form, or from R to DEPTH",
            ErrorCode.INVALID_IMAGE_FORMAT_DESCRIPTOR,
        )
    return layout._replace(pitches=other.pitches)


def _can_view(new: ImageFormat, old: ImageFormat) -> bool:
    return new.type == old.type and (new.order == old.order or (new.order, old.order) in _VIEWS)


def _bytes_of(layout: ImageLayout) -> int:
    return span_of(layout.in_bytes(layout.size), layout.pitches)


def _bad_descriptor(message: str) -> Error:
    return Error(message, ErrorCode.INVALID_IMAGE_DESCRIPTOR)
