"""From Python values to what a kernel's parameters take."""

from __future__ import annotations

import numbers
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from aiocl._host.arrays import changes_meaning
from aiocl._host.memory import Buffer
from aiocl._host.svm import svm_place
from aiocl._model import Argument, DeclaredParameter, Error, ErrorCode, Place, natural

if TYPE_CHECKING:
    from aiocl._host.context import Context

Binder = Callable[[Any], Argument]

NULL = Place(None, 0)
_FORMATS = {"i1": "b", "u1": "B", "i2": "h", "u2": "H", "i4": "i", "u4": "I", "i8": "q", "u8": "Q"}
_FORMATS |= {"f2": "e", "f4": "f", "f8": "d"}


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
        return _pointer_binder(context)
    if parameter.kind == "local":
        return _bind_local
    assert parameter.dtype is not None
    if parameter.kind == "struct":
        return _struct_binder(parameter.dtype)
    if parameter.kind == "vector":
        return _vector_binder(parameter.dtype, parameter.width)
    return _scalar_binder(parameter.dtype)


def _kind_of(value: object) -> str:
    return "None" if value is None else type(value).__name__


def _exactly(data: bytes, size: int) -> bytes:
    if len(data) != size:
        raise Refusal(f"takes {size} bytes, not {len(data)}", ErrorCode.INVALID_ARG_SIZE)
    return data


def _pointer_binder(context: Context) -> Binder:
    def bind(value: Any) -> Argument:
        if isinstance(value, Buffer):
            if value.context is not context:
                raise Refusal("was given a buffer of another context", ErrorCode.INVALID_CONTEXT)
            if value._start is None:
                raise Refusal("was given a released buffer", ErrorCode.INVALID_MEM_OBJECT)
            return value._start
        if value is None:
            return NULL
        try:
            place = svm_place(context, value)
        except Error as error:
            raise Refusal("was given SVM of another context", error.code) from None
        if place is None:
            hint = "; copy it with create_buffer" if isinstance(value, np.ndarray) else ""
            raise Refusal(
                f"takes a Buffer, a pointer into SVM or None, not {_kind_of(value)}{hint}",
                ErrorCode.INVALID_MEM_OBJECT,
            )
        return place

    return bind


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
                shown = repr(value) if isinstance(value, numbers.Number) else _kind_of(value)
                raise Refusal(f"takes {'an integer' if plain is int else 'a number'}, not {shown}")
        try:
            return pack(value)
        except (struct.error, OverflowError):
            raise Refusal(f"cannot hold {value!r}") from None

    return bind


def _vector_binder(dtype: np.dtype[Any], width: int) -> Binder:
    component = _scalar_binder(dtype.base)

    def bind(value: Any) -> bytes:
        if isinstance(value, bytes):
            return _exactly(value, dtype.itemsize)
        if isinstance(value, np.void | np.ndarray) and value.dtype.names:
            return _exactly(value.tobytes(), dtype.itemsize)
        if not isinstance(value, list | tuple | np.ndarray) or getattr(value, "ndim", 1) != 1:
            raise Refusal(f"takes a sequence of {width} numbers, not {_kind_of(value)}")
        if len(value) not in (width, dtype.shape[0]):
            raise Refusal(f"takes {width} numbers, not {len(value)}", ErrorCode.INVALID_ARG_SIZE)
        return b"".join(map(component, value)).ljust(dtype.itemsize, b"\0")

    return bind


def _struct_binder(dtype: np.dtype[Any]) -> Binder:
    suitable = {dtype}

    def bind(value: Any) -> bytes:
        if isinstance(value, bytes):
            return _exactly(value, dtype.itemsize)
        if not isinstance(value, np.void | np.ndarray) or value.dtype.kind != "V":
            raise Refusal(f"takes a NumPy structured scalar, not {_kind_of(value)}")
        if value.nbytes != dtype.itemsize:
            raise Refusal(
                f"takes {dtype.itemsize} bytes, not {value.nbytes}; its layout is {dtype}",
                ErrorCode.INVALID_ARG_SIZE,
            )
        if value.dtype not in suitable:
            if value.dtype.hasobject or not value.dtype.isnative:
                raise Refusal("takes fields that are numbers, in native byte order")
            _check_fields(value.dtype, dtype)
            suitable.add(value.dtype)
        return value.tobytes()

    return bind


def _check_fields(given: np.dtype[Any], declared: np.dtype[Any]) -> None:
    """Where the names are the struct's own, the fields must be too. Other names are only bytes."""
    theirs, ours = given.fields, declared.fields
    if theirs is None or ours is None or theirs.keys() != ours.keys():
        return
    found, expected = ({name: of[name][1] for name in ours} for of in (theirs, ours))
    if found != expected:
        raise Refusal(f"has its fields at {expected}, not at {found}")
    for name, (field, *_) in ours.items():
        other = theirs[name][0].base
        if changes_meaning(other, field.base):
            raise Refusal(f"has {field.base} in its field '{name}', not {other}")
        _check_fields(other, field.base)
