"""The types of the elements in memory: which of them agree, and how values become one of them."""

from __future__ import annotations

import functools
import math
import numbers
from typing import TYPE_CHECKING, Any, TypeAlias

from aiocl._model import ErrorCode, invalid, natural, np

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Array: TypeAlias = "np.ndarray[Any, Any]"
DType: TypeAlias = "np.dtype[Any]"
Shape = tuple[int, ...]

_NUMBERS = frozenset("biufcmM")


@functools.cache
def byte() -> DType:
    return np.dtype(np.uint8)


def as_dtype(dtype: DTypeLike) -> DType:
    try:
        element = np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise invalid(str(error)) from None
    refuse_objects(element)
    return element


def refuse_objects(dtype: DType) -> None:
    if dtype.hasobject:
        raise invalid("device memory holds numbers and structs of them, not Python objects")


def is_native(dtype: DType) -> bool:
    # NumPy's `isnative` overlooks a field that is an array.
    return dtype.isnative if dtype.kind != "V" else dtype == dtype.newbyteorder("=")


def in_native_order(dtype: DType) -> DType:
    return dtype if is_native(dtype) else dtype.newbyteorder("=")


def shape_and_type(shape: Any, dtype: DTypeLike | None) -> tuple[DType, Shape]:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    lengths = [natural(length, "a size", ErrorCode.INVALID_BUFFER_SIZE) for length in lengths]
    element = byte() if dtype is None else as_dtype(dtype)
    if not is_native(element):
        raise invalid(f"device memory is in native byte order, which {element} is not")
    return element.base, (*lengths, *element.shape)


def layout_of(dtype: DType, shape: Shape, offset: int, size: int) -> tuple[DType, Shape]:
    """How to show a range of some memory: whole, as a row of its elements, or as bytes."""
    if size == dtype.itemsize * math.prod(shape):
        return dtype, shape
    if offset % dtype.itemsize or size % dtype.itemsize:
        return byte(), (size,)
    return dtype, (size // dtype.itemsize,)


def reinterpreted(dtype: DType, shape: Shape, wanted: DTypeLike) -> tuple[DType, Shape]:
    """The layout of the same bytes as other elements. Rows are kept if they divide evenly."""
    element, inner = shape_and_type((), wanted)
    each, size = element.itemsize * math.prod(inner), dtype.itemsize * math.prod(shape)
    if not each or size % each:
        raise invalid(f"{size} bytes are not a whole number of {as_dtype(wanted)}")
    if each == dtype.itemsize:
        return element, (*shape, *inner)
    if shape and not shape[-1] * dtype.itemsize % each:
        return element, (*shape[:-1], shape[-1] * dtype.itemsize // each, *inner)
    return element, (size // each, *inner)


def changes_meaning(one: DType, other: DType) -> bool:
    """Whether numbers of one type become others when their bytes are read as the other type."""
    if not {one.kind, other.kind} <= _NUMBERS:
        return False
    # A complex number is a pair of floats, and a sign does not change the bytes.
    forms = {(t.kind in "fc", t.itemsize // (2 if t.kind == "c" else 1)) for t in (one, other)}
    return len(forms) > 1


def conflict(one: DType, other: DType) -> bool:
    """Whether memory of one type must not be used as the other. Bytes go with every type."""
    return one != other and byte() not in (one, other) and changes_meaning(one, other)


def struct_mismatch(given: DType, declared: DType) -> str | None:
    """What `declared` has that `given` has not, if they are structs with the same field names.

    A struct with other names is only bytes.
    """
    theirs, ours = given.fields, declared.fields
    if theirs is None or ours is None or theirs.keys() != ours.keys():
        return None
    found, expected = ({name: of[name][1] for name in ours} for of in (theirs, ours))
    if found != expected:
        return f"has its fields at {expected}, not at {found}"
    for name, (field, *_) in ours.items():
        other = theirs[name][0].base
        if changes_meaning(other, field.base):
            return f"has {field.base} in its field '{name}', not {other}"
        if mismatch := struct_mismatch(other, field.base):
            return mismatch
    return None


def converted(values: Any, dtype: DType) -> Array:
    """`values` as an array of `dtype`. A float may be rounded, but nothing else may change.

    It raises TypeError, ValueError or ArithmeticError, as NumPy does.
    """
    if dtype.names:
        return _converted_structs(values, dtype)
    given = np.asarray(values)
    if given.dtype == dtype:
        return given
    if dtype.kind not in "biufc":
        result = np.asarray(values, dtype)
        if not np.array_equal(result.astype(given.dtype), given):
            raise ValueError("the values would change")
        return result
    if given.dtype.kind not in _NUMBERS and not all(map(_is_number, given.flat)):
        raise TypeError("only numbers can be converted")
    if given.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError("the imaginary parts would be lost")
    with np.errstate(all="ignore", over="raise"):
        result = np.asarray(values, dtype, order="C")
        if dtype.kind in "biu" and (changed := result != given).any():
            raise ValueError(f"{dtype} cannot hold {given[changed][0]}")
    return result


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Number | np.bool_)


def _converted_structs(values: Any, dtype: DType) -> Array:
    is_struct = isinstance(values, np.ndarray | np.void) and values.dtype.names
    given = np.asarray(values, None if is_struct else _with_objects(dtype))
    if given.dtype == dtype:
        return given
    ours, theirs = dtype.names or (), given.dtype.names or ()
    if len(ours) != len(theirs):
        raise TypeError(f"there are {len(theirs)} fields, not {len(ours)}")
    result = np.zeros(given.shape, dtype)
    # NumPy pairs fields by position, even if they have the same names in another order.
    for name, source in zip(ours, ours if set(ours) == set(theirs) else theirs, strict=True):
        field, element = given[source], dtype[name].base
        is_python = field.dtype.kind == "O"
        result[name] = converted(field.tolist() if is_python else field, element)
    return result


def _with_objects(dtype: DType) -> DType:
    """A type of the same structure that holds Python's values as they are."""
    base = dtype.base
    fields = [(name, _with_objects(base[name])) for name in base.names or ()]
    return np.dtype((fields or object, dtype.shape))
