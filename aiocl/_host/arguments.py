"""From Python values to what a kernel's parameters take."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aiocl._host.arrays import is_packed
from aiocl._host.elements import (
    Array,
    DType,
    byte,
    changes_meaning,
    conflict,
    is_native,
    struct_mismatch,
)
from aiocl._host.images import Image, ImagePart
from aiocl._host.memory import Buffer, MemoryObject
from aiocl._host.svm import SVM, element_at, svm_place
from aiocl._host.tensors import array_of_tensor, is_tensor
from aiocl._model import (
    Argument,
    ChannelOrder,
    DeclaredParameter,
    Error,
    ErrorCode,
    MemFlags,
    Place,
    Sampler,
    natural,
    np,
)

if TYPE_CHECKING:
    from aiocl._host.context import Context

Binder = Callable[[Any], Argument]

NULL = Place(None, 0)
_FORMATS = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q", "u8": "Q"}
_FORMATS |= {"f2": "e", "f4": "f", "f8": "d"}
# For each access qualifier: the flags that its image must not have, and the list of formats that it
# must be in, if that can be shorter than the list for its flags.
_ACCESSES = {
    "read_only": (MemFlags.WRITE_ONLY, None),
    "write_only": (MemFlags.READ_ONLY, None),
    "read_write": (MemFlags.READ_ONLY | MemFlags.WRITE_ONLY, MemFlags.KERNEL_READ_AND_WRITE),
}


@dataclass(frozen=True)
class Local:
    """The argument for a `local` pointer: this many bytes for each work-group."""

    nbytes: int


class Refusal(Exception):
    """Why a value does not suit a parameter. The caller knows which, and names it."""

    def __init__(self, reason: str, code: int = ErrorCode.INVALID_ARG_VALUE) -> None:
        super().__init__(reason)
        self.code = code


def binder(context: Context, parameter: DeclaredParameter) -> Binder:
    """A function that captures a value for `parameter`, or raises Refusal."""
    if parameter.kind == "pointer":
        return _pointer_binder(context, parameter)
    if parameter.kind == "local":
        return _bind_local
    if parameter.kind == "image":
        return _image_binder(context, parameter)
    if parameter.kind == "sampler":
        return _bind_sampler
    return _value_binder(parameter)


def _value_binder(parameter: DeclaredParameter) -> Binder:
    """Bytes are all that the C API gives, and they need no NumPy. The rest waits for its need."""
    size, convert = parameter.size, None

    def bind(value: Any) -> Argument:
        nonlocal convert
        if isinstance(value, bytes):
            return _exactly(value, size)
        convert = convert or _converter(parameter)
        return convert(value)

    return bind


def _converter(parameter: DeclaredParameter) -> Binder:
    assert parameter.dtype is not None
    if parameter.kind == "struct":
        return _struct_binder(parameter.dtype)
    if parameter.kind == "vector":
        return _vector_binder(parameter.dtype, parameter.width)
    return _scalar_binder(parameter.dtype)


def _kind_of(value: object) -> str:
    return "None" if value is None else type(value).__name__


def _is_host_tensor(value: object) -> bool:
    # Buffers and SVM have NumPy's protocols too, but as arguments they stand for pointers.
    return not isinstance(value, MemoryObject | SVM) and is_tensor(value)


def _elements_of(tensor: object) -> Array:
    try:
        return array_of_tensor(tensor, in_place=False)
    except Error as error:
        raise Refusal(f"cannot take its argument: {error}") from None


def _exactly(data: bytes, size: int) -> bytes:
    if len(data) != size:
        raise Refusal(f"takes {size} bytes, not {len(data)}", ErrorCode.INVALID_ARG_SIZE)
    return data if type(data) is bytes else bytes(data)


def _element_of(pointer: DeclaredParameter) -> DType:
    # A pointer to `char` is C's way to take bytes, just as one to `uchar` is.
    pointee = pointer.dtype
    return byte() if pointee is None or pointee.base == np.int8 else pointee.base


def _pointer_binder(context: Context, parameter: DeclaredParameter) -> Binder:
    alignment = parameter.alignment
    # Launch after launch gives the same type, which then costs one comparison.
    accepted: DType | None = None

    def accept(dtype: DType | None, what: str) -> None:
        nonlocal accepted
        if dtype is not None and conflict(dtype, element := _element_of(parameter)):
            raise Refusal(
                f"points to {element}, but was given {what} of {dtype}; make it from data of"
                f" {element}, or pass its .view(np.{element}) to reinterpret the bytes"
            )
        accepted = dtype

    def bind(value: Any) -> Argument:
        if isinstance(value, Buffer):
            if value.context is not context:
                raise Refusal("was given a buffer of another context", ErrorCode.INVALID_CONTEXT)
            if value._numbers is not None:
                try:
                    value._settle_type(_element_of(parameter))
                except Error as error:
                    raise Refusal(
                        f"points to {_element_of(parameter)}: {error}", error.code
                    ) from None
            if value._start is None:
                raise Refusal("was given a released buffer", ErrorCode.INVALID_MEM_OBJECT)
            if value._element is not accepted:
                accept(value._element, "a buffer")
            if value._allocation.lent_at % alignment:
                raise _misaligned(alignment, "an array in place", "make the buffer with copy=True")
            return value._start
        if value is None:
            return NULL
        place = _place_in_svm(context, value)
        if (dtype := element_at(value)) is not accepted:
            accept(dtype, "SVM")
        if place.storage and (place.storage.allocation.address + place.offset) % alignment:
            raise _misaligned(alignment, "SVM", "start at a whole element")
        return place

    return bind


def _misaligned(alignment: int, what: str, advice: str) -> Refusal:
    return Refusal(
        f"needs an address that is a multiple of {alignment} on this device, but was given {what}"
        f" at one that is not; {advice}"
    )


def _place_in_svm(context: Context, value: object) -> Place:
    try:
        place = svm_place(context, value)
    except Error as error:
        raise Refusal("was given SVM of another context", error.code) from None
    if place is None:
        is_array = isinstance(value, np.ndarray) or _is_host_tensor(value)
        hint = "; copy it with create_buffer" if is_array else ""
        raise Refusal(
            f"takes a Buffer, a pointer into SVM or None, not {_kind_of(value)}{hint}",
            ErrorCode.INVALID_MEM_OBJECT,
        )
    if isinstance(value, np.ndarray) and not is_packed(value):
        raise Refusal(
            "gets only the address of a view of SVM, so the view must be C-contiguous,"
            " in native byte order"
        )
    return place


def _image_binder(context: Context, parameter: DeclaredParameter) -> Binder:
    forbidden, asked = _ACCESSES[parameter.access]

    def bind(value: Any) -> Argument:
        if not isinstance(value, Image):
            hint = "; only a queue's commands take a part" * isinstance(value, ImagePart)
            hint += "; make one with create_image" * isinstance(value, Buffer | np.ndarray)
            raise Refusal(
                f"takes an Image, not {_kind_of(value)}{hint}", ErrorCode.INVALID_MEM_OBJECT
            )
        if value.context is not context:
            raise Refusal("was given an image of another context", ErrorCode.INVALID_CONTEXT)
        if value._start is None:
            raise Refusal("was given a released image", ErrorCode.INVALID_MEM_OBJECT)
        depth = "_depth" * (value.format.order is ChannelOrder.DEPTH)
        given = f"{value.type.name.lower()}{depth}_t"
        if parameter.image_type not in (given, ""):
            raise Refusal(f"was given {value._allocation}, which is an {given}")
        if clash := value.flags & forbidden:
            raise Refusal(f"is {parameter.access}, but {value._allocation} is {clash.name}")
        if asked and value.format not in context._image_formats(value.type, asked):
            raise Refusal(
                f"is {parameter.access}, which no device allows for {value.format}",
                ErrorCode.IMAGE_FORMAT_NOT_SUPPORTED,
            )
        return value._start

    return bind


def _bind_sampler(value: Any) -> Argument:
    if not isinstance(value, Sampler):
        raise Refusal(f"takes an aiocl.Sampler, not {_kind_of(value)}", ErrorCode.INVALID_SAMPLER)
    return value


def _bind_local(value: Any) -> Argument:
    if not isinstance(value, Local):
        raise Refusal(f"takes aiocl.Local(nbytes), not {_kind_of(value)}")
    try:
        if size := natural(value.nbytes, "nbytes"):
            return size
    except Error:
        pass
    raise Refusal(f"needs 1 byte or more, not {value.nbytes!r}", ErrorCode.INVALID_ARG_SIZE)


def _scalar_binder(dtype: np.dtype[Any]) -> Callable[[Any], bytes]:
    pack = struct.Struct("=" + _FORMATS[dtype.str[1:]]).pack
    wanted = numbers.Real if dtype.kind == "f" else numbers.Integral
    plain = float if dtype.kind == "f" else int

    def bind(value: Any) -> bytes:
        if type(value) is not plain:
            if isinstance(value, bytes):
                return _exactly(value, dtype.itemsize)
            if isinstance(value, np.generic | np.ndarray) and not value.ndim:
                if value.dtype == dtype:
                    return value.tobytes()
                value = value.item()
            if not isinstance(value, wanted):
                if _is_host_tensor(value) and not (elements := _elements_of(value)).ndim:
                    return bind(elements)
                shown = repr(value) if isinstance(value, numbers.Number) else _kind_of(value)
                raise Refusal(f"takes {'an integer' if plain is int else 'a number'}, not {shown}")
        try:
            return pack(value)
        except (struct.error, OverflowError):
            raise Refusal(f"cannot hold {value!r}") from None

    return bind


def _vector_binder(dtype: np.dtype[Any], width: int) -> Binder:
    component = _scalar_binder(dtype.base)
    suitable: set[DType] = set()

    def bind(value: Any) -> bytes:
        if isinstance(value, np.void | np.ndarray) and value.dtype.names:
            data = _exactly(value.tobytes(), dtype.itemsize)
            if value.dtype not in suitable:
                _check_components(value.dtype, dtype.base)
                suitable.add(value.dtype)
            return data
        if not isinstance(value, list | tuple | np.ndarray) or getattr(value, "ndim", 1) != 1:
            if _is_host_tensor(value):
                return bind(_elements_of(value))
            raise Refusal(f"takes a sequence of {width} numbers, not {_kind_of(value)}")
        if len(value) not in (width, dtype.shape[0]):
            raise Refusal(f"takes {width} numbers, not {len(value)}", ErrorCode.INVALID_ARG_SIZE)
        return b"".join(map(component, value)).ljust(dtype.itemsize, b"\0")

    return bind


def _check_components(given: DType, component: DType) -> None:
    """Check a struct that stands for a vector, as PyOpenCL's `cltypes.float4` does."""
    _check_plain(given)
    for name in given.names or ():
        if changes_meaning(field := given[name].base, component):
            raise Refusal(f"has components of {component}, but the field '{name}' is {field}")


def _check_plain(given: DType) -> None:
    if given.hasobject or not is_native(given):
        raise Refusal("takes fields that are numbers, in native byte order")


def _struct_binder(dtype: np.dtype[Any]) -> Binder:
    suitable = {dtype}

    def bind(value: Any) -> bytes:
        if not isinstance(value, np.void | np.ndarray) or value.dtype.kind != "V":
            if _is_host_tensor(value):
                return bind(_elements_of(value))
            raise Refusal(f"takes a NumPy structured scalar, not {_kind_of(value)}")
        if value.nbytes != dtype.itemsize:
            raise Refusal(
                f"takes {dtype.itemsize} bytes, not {value.nbytes}; its layout is {dtype}",
                ErrorCode.INVALID_ARG_SIZE,
            )
        if value.dtype not in suitable:
            _check_plain(value.dtype)
            if mismatch := struct_mismatch(value.dtype, dtype):
                raise Refusal(mismatch)
            suitable.add(value.dtype)
        return value.tobytes()

    return bind
