"""The images that the interpreter can hold."""

from collections.abc import Sequence

from aiocl._model import (
    Allocation,
    ChannelOrder,
    ChannelType,
    Device,
    Error,
    ErrorCode,
    ImageFormat,
    ImageType,
    MemFlags,
)

MOST_BYTES = (1 << 32) - 1  # A kernel finds a pixel by an offset of 32 bits.
_Order, _Type = ChannelOrder, ChannelType
_OF_BYTES = (_Type.UNORM_INT8, _Type.SNORM_INT8, _Type.SIGNED_INT8, _Type.UNSIGNED_INT8)
_OF_REALS = (*_OF_BYTES[:2], _Type.UNORM_INT16, _Type.SNORM_INT16, _Type.HALF_FLOAT, _Type.FLOAT)
_OF_WIDE_INTEGERS = (
    *(_Type.SIGNED_INT16, _Type.SIGNED_INT32),
    *(_Type.UNSIGNED_INT16, _Type.UNSIGNED_INT32),
)
_OF_ALL = (*_OF_REALS, *_OF_BYTES[2:], *_OF_WIDE_INTEGERS)
_TYPES = {
    **dict.fromkeys((_Order.R, _Order.A, _Order.RG, _Order.RA), _OF_ALL),
    _Order.RGBA: (*_OF_ALL, _Type.UNORM_INT_101010_2),
    **dict.fromkeys((_Order.BGRA, _Order.ARGB, _Order.ABGR), _OF_BYTES),
    **dict.fromkeys((_Order.INTENSITY, _Order.LUMINANCE), _OF_REALS),
    _Order.RGB: (_Type.UNORM_SHORT_565, _Type.UNORM_SHORT_555, _Type.UNORM_INT_101010),
    _Order.DEPTH: (_Type.UNORM_INT16, _Type.FLOAT),
    **dict.fromkeys((_Order.sRGBA, _Order.sBGRA), (_Type.UNORM_INT8,)),
}


def formats_of(device: Device, type: ImageType, access: MemFlags) -> Sequence[ImageFormat]:
    features, is_read_only = device.opencl_c_features, access == MemFlags.READ_ONLY
    if not device.image_support or (
        access & MemFlags.KERNEL_READ_AND_WRITE and "__opencl_c_read_write_images" not in features
    ):
        return ()
    is_flat = type in (ImageType.IMAGE2D, ImageType.IMAGE2D_ARRAY)
    return _formats(is_flat and "cl_khr_depth_images" in device.extensions, is_read_only)


def _formats(with_depth: bool, with_srgb: bool) -> Sequence[ImageFormat]:
    formats = [ImageFormat(order, type) for order, types in _TYPES.items() for type in types]
    return [
        format
        for format in formats
        if (with_depth or format.order is not _Order.DEPTH) and (with_srgb or not format.is_srgb)
    ]


def check_addressable(image: Allocation) -> None:
    if image.size > MOST_BYTES:
        raise Error(
            f"an image of {image.image} needs {image.size} bytes, and the interpreter's must have"
            " less than 4 GiB",
            ErrorCode.MEM_OBJECT_ALLOCATION_FAILURE,
        )
