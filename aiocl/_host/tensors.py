"""Arrays of other libraries, such as PyTorch and JAX, as NumPy arrays.

Here a *tensor* is any object that exports its elements by DLPack or by one of NumPy's protocols.
An export may be the tensor's own memory or a copy of it, and its library need not say which.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from aiocl._devices import address_of
from aiocl._host.elements import Array
from aiocl._model import Error, invalid, np

_INTERFACES = ("__array_struct__", "__array_interface__")
_PROTOCOLS = ("__array__", "__dlpack__", *_INTERFACES, "__cuda_array_interface__")
_BUILT_IN = frozenset((bytes, bytearray, memoryview, list, tuple, int, float))
_HOST_DEVICES = (1, 3, 11)  # DLPack's numbers for the CPU, and for memory that CUDA or ROCm pinned.
_REFUSALS = (TypeError, ValueError, RuntimeError, BufferError)
_ADDED_BY_A_LIBRARY = 2  # What `dtype.isbuiltin` is for a type such as bfloat16.


def is_tensor(data: object) -> bool:
    if type(data) in _BUILT_IN or isinstance(data, np.ndarray | np.generic):
        return False
    return _has_any(data, _PROTOCOLS)


def array_of_tensor(tensor: Any, in_place: bool) -> Array:
    """The tensor's elements. With `in_place` they are its own memory, which may be read-only."""
    _check_usable(tensor)
    refusals: list[Exception] = []
    read_only, has_copied = None, False
    for export in _exports(tensor, in_place):
        try:
            array = export(tensor)
            # Two copies that are alive at once cannot have the same address.
            is_copy = in_place and array.size and address_of(export(tensor)) != address_of(array)
        except _REFUSALS as refusal:
            refusals.append(refusal)
            continue
        if array.dtype.isbuiltin == _ADDED_BY_A_LIBRARY:
            raise _refusal(tensor, f"holds {array.dtype}, which OpenCL lacks: convert it first")
        if is_copy:
            has_copied = True
        elif array.flags.writeable or not in_place:
            return array
        else:
            read_only = array
    if read_only is not None:
        return read_only
    if has_copied:
        raise _refusal(tensor, "gives only copies of its memory, so it cannot be used in place")
    use = "be used in place" if in_place else "be made into an array"
    raise _refusal(tensor, f"cannot {use}: {refusals[0] if refusals else 'it exports nothing'}")


def _check_usable(tensor: Any) -> None:
    if _is_on_a_device(tensor):
        raise _refusal(tensor, "is on a GPU or another device: copy it to the host's memory first")
    if getattr(tensor, "requires_grad", False) is True:
        raise _refusal(tensor, "needs gradients, which aiocl cannot track: pass its .detach()")
    # PyTorch may put off a negation, and DLPack then exports the numbers with the wrong sign.
    if callable(is_negated := getattr(tensor, "is_neg", None)) and is_negated():
        raise _refusal(tensor, "is a negated view: pass its .resolve_neg()")


def _is_on_a_device(tensor: Any) -> bool:
    if not hasattr(tensor, "__dlpack_device__"):
        return hasattr(tensor, "__cuda_array_interface__")
    try:
        return tensor.__dlpack_device__()[0] not in _HOST_DEVICES
    except _REFUSALS:  # It may be spread over several devices. Its exports will decide.
        return False


def _exports(tensor: Any, in_place: bool) -> Iterator[Callable[[Any], Array]]:
    """The ways to get an array, best first.

    NumPy's protocols come before DLPack, as PyTorch then refuses to resize memory that is in use.
    """
    if _has_any(tensor, _INTERFACES) or _has_buffer(tensor):
        yield np.asarray
    elif hasattr(tensor, "__array__"):
        yield _array_without_copying if in_place else np.asarray
    if hasattr(tensor, "__dlpack__"):
        yield _dlpack_without_copying if in_place else np.from_dlpack


def _has_any(data: object, names: tuple[str, ...]) -> bool:
    # The type is asked first, because a property may do the whole export, or raise.
    return any(hasattr(owner, name) for owner in (type(data), data) for name in names)


def _has_buffer(tensor: Any) -> bool:
    try:
        memoryview(tensor).release()
    except _REFUSALS:
        return False
    return True


def _array_without_copying(tensor: Any) -> Array:
    try:
        return np.asarray(tensor.__array__(copy=False))
    except TypeError:  # It is older than that argument.
        return np.asarray(tensor)


def _dlpack_without_copying(tensor: Any) -> Array:
    try:
        return np.from_dlpack(tensor, copy=False)
    except TypeError:  # It is older than that argument, or NumPy is.
        return np.from_dlpack(tensor)


def _refusal(tensor: object, reason: str) -> Error:
    return invalid(f"this {type(tensor).__name__} {reason}")
