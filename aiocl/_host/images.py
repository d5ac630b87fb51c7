"""Images, their parts, and how a NumPy array's shape and type become an image's.

An array's axes are in the opposite order to OpenCL's coordinates: `array[y, x]` is the pixel that
a kernel reads at `(int2)(x, y)`. A last axis holds the channels, unless there is only one.
"""

from __future__ import annotations

import functools
import operator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aiocl._devices import address_of
from aiocl._host.elements import DType, Shape, shape_and_type
from aiocl._host.image_rules import Triple, image_storage, storage_over
from aiocl._host.memory import (
    ACCESS,
    HOST_ACCESS,
    HOST_POINTER,
    Buffer,
    MemoryObject,
    content_and_flags,
)
from aiocl._model import (
    ChannelOrder,
    ChannelType,
    Error,
    ErrorCode,
    ImageFormat,
    ImageLayout,
    ImageType,
    MemFlags,
    Storage,
    invalid,
    known_flags,
    member_of,
    natural,
    np,
)

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._host.maker import Maker

_ORDERS = {1: ChannelOrder.R, 2: ChannelOrder.RG, 4: ChannelOrder.RGBA}
_TYPES = {1: ImageType.IMAGE1D, 2: ImageType.IMAGE2D, 3: ImageType.IMAGE3D}


class Image(MemoryObject):
    """Pixels on a device. Index it like its array, as in `image[10:20, :64]`, to name a part."""

    __iter__ = None  # Python would otherwise loop over its rows, and end in an error.

    def __init__(
        self,
        maker: Maker,
        storage: Storage,
        shape: Shape | None = None,
        parent: MemoryObject | None = None,
    ) -> None:
        assert storage.allocation.image is not None
        self._layout = layout = storage.allocation.image
        self.parent = parent
        """The buffer or image whose memory it uses, if it was made from one."""
        elements = layout.format.elements
        shape = shape or (*reversed(self.size), *[elements] * (elements > 1))
        super().__init__(maker, storage, np.dtype(layout.format.element), shape)

    @property
    def type(self) -> ImageType:
        return self._layout.type

    @property
    def format(self) -> ImageFormat:
        return self._layout.format

    @property
    def size(self) -> tuple[int, ...]:
        """Its pixels along each axis, width first: the global size of one work-item a pixel."""
        return self._layout.size[: len(self.type.axes)]

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    def __getitem__(self, key: int | slice | tuple[int | slice, ...]) -> ImagePart:
        keys, axes = key if isinstance(key, tuple) else (key,), len(self.size)
        if len(keys) > axes:
            raise invalid(f"{self._allocation} has {axes} axes, and a part has whole pixels")
        keys += (slice(None),) * (axes - len(keys))
        runs = [_run_of(*pair) for pair in zip(keys, self.shape, strict=False)]
        kept = [len(run) for run, one in zip(runs, keys, strict=True) if isinstance(one, slice)]
        x, y, z, *_ = *reversed(runs), range(1), range(1)
        origin, region = (x.start, y.start, z.start), (len(x), len(y), len(z))
        return ImagePart(self, origin, region, (*kept, *self.shape[axes:]))

    def view(self, order: ChannelOrder, *, label: str | None = None) -> Image:
        """The pixels of a 2D image in another order: to or from sRGB, or from R to DEPTH."""
        format = ImageFormat(order, self.format.type)
        layout = self._layout._replace(format=format)
        storage = storage_over(self.context, self._storage, layout, _usual_flags(format), label)
        return Image(self._maker, storage, self.shape, self)


@dataclass(frozen=True)
class ImagePart:
    """A box of an image's pixels. A queue reads, writes, copies, fills and maps it as an image."""

    image: Image
    origin: Triple
    """Its first pixel, as (x, y, z). In an array of images, the layer follows the last of those."""
    region: Triple
    shape: Shape
    """The shape of its array."""

    def __post_init__(self) -> None:
        layout = self.image._layout
        ends = map(operator.add, self.origin, self.region)
        if not all(self.region) or any(map(operator.gt, ends, layout.size)):
            raise invalid(
                f"the region {self.region} at {self.origin} is empty, or not within the"
                f" {layout.size} pixels of {self.image._allocation}"
            )


def create_image(
    maker: Maker,
    data: Any,
    dtype: DTypeLike | None,
    type: ImageType | None,
    format: ImageFormat | None,
    normalized: bool,
    flags: int,
    copy: bool,
    label: str | None,
) -> Image:
    maker._check_open()
    if format is not None and (not isinstance(format, ImageFormat) or normalized):
        raise invalid("format is an ImageFormat, which says by itself whether it is normalized")
    if type is not None:
        type = member_of(ImageType, type, ErrorCode.INVALID_IMAGE_DESCRIPTOR)
    bits = known_flags(flags, ACCESS | HOST_ACCESS | HOST_POINTER)
    if format is not None and not bits & ACCESS:
        bits |= _usual_flags(format)
    if isinstance(data, Buffer):
        return _from_buffer(maker, data, dtype, type, format, normalized, bits, label)
    array = None
    if isinstance(data, int | np.integer | tuple):
        unsaid = format.element if format else np.uint8
        element, shape = shape_and_type(data, unsaid if dtype is None else dtype)
    else:
        if dtype is None and format is not None and isinstance(data, list):
            dtype = format.element
        array, bits = content_and_flags(data, dtype, bits, copy)
        element, shape = array.dtype, array.shape
    layout = _layout_of(element, shape, type, format, normalized)
    if layout.type is ImageType.IMAGE1D_BUFFER:
        raise Error("an IMAGE1D_BUFFER is made from a Buffer", ErrorCode.INVALID_IMAGE_DESCRIPTOR)
    host = 0 if array is None else address_of(array)
    owner = array if bits & MemFlags.USE_HOST_PTR else None
    return Image(maker, image_storage(maker.context, layout, bits, host, label, owner), shape)


def _from_buffer(
    maker: Maker,
    buffer: Buffer,
    dtype: DTypeLike | None,
    type: ImageType | None,
    format: ImageFormat | None,
    normalized: bool,
    flags: int,
    label: str | None,
) -> Image:
    if buffer.context is not maker.context:
        raise Error(f"{buffer._allocation} is of another context", ErrorCode.INVALID_CONTEXT)
    typed = buffer if dtype is None else buffer.view(dtype)
    layout = _layout_of(typed.dtype, typed.shape, type, format, normalized)
    if type is None and layout.type is ImageType.IMAGE1D:
        layout = layout._replace(type=ImageType.IMAGE1D_BUFFER)
    storage = storage_over(maker.context, buffer._storage, layout, flags, label)
    return Image(maker, storage, typed.shape, buffer)


def _usual_flags(format: ImageFormat) -> MemFlags:
    """Hardly any device lets a kernel write sRGB."""
    return MemFlags.READ_ONLY if format.is_srgb else MemFlags.NONE


def _layout_of(
    element: DType,
    shape: Shape,
    type: ImageType | None,
    format: ImageFormat | None,
    normalized: bool,
) -> ImageLayout:
    if type is not None:
        axes = len(type.axes)
    elif format is not None and (format.elements > 1 or shape[2:] != (1,)):
        axes = len(shape) - (format.elements > 1)
    else:  # A short third axis is far more often a picture's channels than a volume's width.
        axes = len(shape) - (len(shape) > 3 or (len(shape) == 3 and shape[2] <= 4))
    if axes not in _TYPES or len(shape) - axes not in (0, 1):
        kind = type.name if type else "image"
        raise Error(
            f"an array of shape {shape} has the wrong number of axes for an {kind}",
            ErrorCode.INVALID_IMAGE_DESCRIPTOR,
        )
    elements = shape[axes] if shape[axes:] else 1
    format = format or _format_of(element, elements, bool(normalized))
    if (element, elements) != (np.dtype(format.element), format.elements):
        raise Error(
            f"a pixel of {format} is {format.elements} of {np.dtype(format.element)},"
            f" but an array of shape {shape} has {elements} of {element}",
            ErrorCode.INVALID_IMAGE_FORMAT_DESCRIPTOR,
        )
    x, y, z, *_ = *reversed(shape[:axes]), 1, 1
    return ImageLayout(type or _TYPES[axes], format, (x, y, z), (0, 0))


@functools.lru_cache(64)
def _format_of(element: DType, channels: int, normalized: bool) -> ImageFormat:
    code = ErrorCode.INVALID_IMAGE_FORMAT_DESCRIPTOR
    if channels not in _ORDERS:
        raise Error(
            f"a pixel has 1, 2 or 4 channels, not {channels}: pad the array's last axis, or say"
            " which type of image it is",
            code,
        )
    for type in ChannelType:
        if not type.name.startswith(("UNORM_SHORT", "UNORM_INT_")):  # Those are packed.
            format = ImageFormat(_ORDERS[channels], type)
            if element == format.element and format.is_normalized == normalized:
                return format
    held = "8 or 16 bits" if normalized else "8 to 32 bits, float16 or float32"
    kind = "a normalized channel" if normalized else "a channel"
    raise Error(f"{kind} holds integers of {held}, not {element}", code)


def _run_of(key: int | slice, length: int) -> range:
    """The pixels that a key names. Unlike NumPy, this does not cut a slice down to fit."""

    def position(value: int | None) -> int:
        if isinstance(value, int | np.integer) and value < 0:
            if value < -length:
                raise invalid(f"the index {value} is outside an axis of {length} pixels")
            return int(value) + length
        return natural(value, "an index")

    if not isinstance(key, slice):
        return range(start := position(key), start + 1)
    if key.step not in (None, 1):
        raise invalid(f"a part of an image has no step, such as {key.step}")
    return range(position(key.start or 0), length if key.stop is None else position(key.stop))
