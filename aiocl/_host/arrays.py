"""The host's data, in all its forms, as the arrays that buffers are filled from and read into.

Data is either *memory*, which has a type and an address of its own, or Python's *values*, such as a
list of numbers. Memory is a NumPy array, another library's tensor, or anything that has the buffer
protocol.
"""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

from aiocl._host.elements import (
    Array,
    DType,
    byte,
    converted,
    in_native_order,
    is_native,
    refuse_objects,
)
from aiocl._host.tensors import array_of_tensor, is_tensor
from aiocl._model import invalid, np

_CTYPES_RECORDS = (ctypes.Array, ctypes.Structure, ctypes.Union)
_CTYPES_POINTERS = (ctypes.c_void_p, ctypes.c_char_p, ctypes.c_wchar_p)


class RawMemory(NamedTuple):
    """Stands in for a host array where the caller has only a C pointer, and keeps it valid."""

    address: int
    nbytes: int = 2**63
    is_awaited: bool = False
    """Whether the caller waits for the transfer before it returns to the program."""
    pitches: tuple[int, int] = (0, 0)
    """The row pitch and the slice pitch that were given for an image's pixels."""


def memory_of(data: Any, in_place: bool = False) -> Array | None:
    """An array over the memory of `data`, or None if it has none to show.

    A tensor may give a copy of its memory, unless that is wanted `in_place`.
    """
    if _is_numpys(data):
        return _fit_for_a_device(np.asarray(data))
    if is_tensor(data):
        array = array_of_tensor(data, in_place)
        return None if array.dtype.kind == "O" else _fit_for_a_device(array)
    if isinstance(data, _CTYPES_POINTERS):
        raise invalid("a ctypes pointer has no length: give a ctypes array, or an SVM address")
    try:
        view = memoryview(data)
    except TypeError:
        return None
    except (ValueError, BufferError) as error:
        raise _unusable(data, error) from None
    try:
        # The format that ctypes reports for a struct leaves out its padding.
        if isinstance(data, _CTYPES_RECORDS) and view.nbytes:
            array = np.frombuffer(view, np.dtype(type(data)))[0, ...]
        else:
            array = np.asarray(view)
    except (TypeError, ValueError, RuntimeError) as error:
        raise _unusable(data, error) from None
    return _fit_for_a_device(array.view(byte()) if array.dtype == "S1" else array)


def as_array(data: Any, dtype: DType | None) -> Array:
    """Memory as it is, with its own type, strides and byte order; values as `dtype`."""
    if (array := memory_of(data)) is not None:
        return array
    return _made_from(data, dtype)


def packed(array: Array) -> Array:
    """The array as a device would hold it. It is copied only if it has to be."""
    return np.asarray(array, in_native_order(array.dtype), order="C")


def is_packed(array: Array) -> bool:
    return array.flags.c_contiguous and is_native(array.dtype)


def array_in_place(data: Any) -> Array:
    """`data` as an array over the very same memory, which a device can use as it is."""
    # A NumPy scalar is a copy of an element, even if it came from an array.
    if isinstance(data, np.generic) or (array := memory_of(data, in_place=True)) is None:
        raise invalid(f"expected a NumPy array or other memory, not {type(data).__name__}")
    if not is_packed(array):
        raise invalid("an array that is used in place must be C-contiguous, in native byte order")
    return array


def initial_content(data: Any, dtype: DType | None, in_place: bool) -> Array:
    """What a new buffer holds. Bytes are read as `dtype`, and numbers are converted to it."""
    if dtype is None:
        return array_in_place(data) if in_place else packed(as_array(data, None))
    array = array_in_place(data) if in_place else memory_of(data)
    if array is not None and _is_raw(data, array) and array.dtype != dtype:
        if not dtype.itemsize or array.nbytes % dtype.itemsize:
            raise invalid(f"{array.nbytes} bytes are not a whole number of {dtype}")
        array = np.frombuffer(packed(array), dtype)
        return array_in_place(array) if in_place else packed(array)
    if array is None or not in_place:
        array = _made_from(data if array is None else array, in_native_order(dtype.base))
    elif array.dtype != dtype.base:
        raise invalid(f"an array of {array.dtype} cannot be used in place as {dtype}")
    if array.shape[array.ndim - dtype.ndim :] != dtype.shape:
        raise invalid(f"an array of shape {array.shape} does not have elements of {dtype}")
    return packed(array)


def element_of(data: Any, array: Array) -> DType:
    """The type that must agree with the device's, for `data` that has been made into `array`."""
    own: DType = array.dtype
    is_typed = isinstance(data, np.ndarray) or not _is_raw(data, array) or memory_of(data) is None
    return own if is_typed else byte()


def _is_raw(data: Any, array: Array) -> bool:
    # An array or tensor of bytes holds small numbers, such as pixels. Other bytes have no type yet.
    return array.dtype in (np.uint8, np.int8) and not (_is_numpys(data) or is_tensor(data))


def _is_numpys(data: object) -> bool:
    return isinstance(data, (np.ndarray, np.generic)) and not isinstance(data, bytes)


def _made_from(data: Any, dtype: DType | None) -> Array:
    try:
        array = np.asarray(data) if dtype is None else converted(data, dtype)
    except (TypeError, ValueError, ArithmeticError, RuntimeError) as error:
        if dtype is None:
            raise _unusable(data, error) from None
        raise invalid(f"cannot convert this {type(data).__name__} to {dtype}: {error}") from None
    return _fit_for_a_device(array)


def _fit_for_a_device(array: Array) -> Array:
    refuse_objects(array.dtype)
    if array.dtype.kind == "U":
        raise invalid("text must be encoded before it goes to a device")
    return array


def _unusable(data: object, error: Exception) -> Exception:
    return invalid(f"cannot make an array of {type(data).__name__}: {error}")
