"""The host memory that buffers are filled from and read into, and the types of its elements."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aiocl._model import ErrorCode, invalid, natural

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Array = np.ndarray[Any, Any]
BYTE = np.dtype(np.uint8)


class RawMemory(NamedTuple):
    """Stands in for a host array where the caller has only a C pointer, and keeps it valid."""

    address: int
    nbytes: int = 2**63


def shape_and_type(shape: Any, dtype: DTypeLike | None) -> tuple[np.dtype[Any], tuple[int, ...]]:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    lengths = [natural(length, "a size", ErrorCode.INVALID_BUFFER_SIZE) for length in lengths]
    try:
        element = BYTE if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise invalid(str(error)) from None
    _refuse_objects(element)
    if not element.base.isnative:
        raise invalid(f"device memory is in native byte order, which {element} is not")
    return element.base, (*lengths, *element.shape)


def layout_of(
    dtype: np.dtype[Any], shape: tuple[int, ...], offset: int, size: int
) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """How to show a range of some memory: whole, as a row of its elements, or as bytes."""
    if size == dtype.itemsize * math.prod(shape):
        return dtype, shape
    if offset % dtype.itemsize or size % dtype.itemsize:
        return BYTE, (size,)
    return dtype, (size // dtype.itemsize,)


def as_array(data: Any, dtype: DTypeLike | None = None) -> Array:
    """`data` as a contiguous array, copied only if it has to be."""
    try:
        if isinstance(data, bytes | bytearray):
            return np.frombuffer(data, dtype or BYTE)
        array = np.asarray(data, dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise invalid(f"cannot make an array of {type(data).__name__}: {error}") from None
    _refuse_objects(array.dtype)
    if array.dtype.kind == "U":
        raise invalid("text must be encoded before it goes to a device")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def array_in_place(data: Any) -> Array:
    """`data` as an array over the very same memory."""
    if isinstance(data, bytes | bytearray | memoryview):
        data = np.asarray(memoryview(data))
    if not isinstance(data, np.ndarray):
        raise invalid(f"expected a NumPy array, not {type(data).__name__}")
    _refuse_objects(data.dtype)
    if not (data.flags.c_contiguous and data.dtype.isnative):
        raise invalid("an array that is used in place must be C-contiguous, in native byte order")
    return data


def changes_meaning(one: np.dtype[Any], other: np.dtype[Any]) -> bool:
    """Whether numbers of one type become others when their bytes are read as the other type."""
    if not {one.kind, other.kind} <= set("biufc"):
        return False
    # A complex number is a pair of floats, and a sign does not change the bytes.
    forms = {(t.kind in "fc", t.itemsize // (2 if t.kind == "c" else 1)) for t in (one, other)}
    return len(forms) > 1


def _refuse_objects(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise invalid("device memory holds numbers and structs of them, not Python objects")
