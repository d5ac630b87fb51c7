"""Calls the C API through the system's loader, and owns the objects that it returns."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

from aiocl._core.signals import uninterrupted
from aiocl._devices.driver.releases import SMALL_OBJECT_BYTES, Release, releaser
from aiocl._model import Error, ErrorCode, Status, named_code
from aiocl._model.capi import QUERIES, Library

COMPLETE = Status.COMPLETE.value
OUT_OF_ORDER = 1  # CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE


@functools.cache
def loader() -> Library:
    """The system's OpenCL loader. It raises OSError if there is none."""
    return Library()


def describe(code: int) -> str:
    named = named_code(code)
    return f"CL_{named.name} ({code})" if isinstance(named, ErrorCode) else f"code {code}"


def check(code: int, doing: str) -> None:
    if code:
        raise Error(f"the driver could not {doing}: {describe(code)}", code)


def create(function: Callable[..., int | None], doing: str, *arguments: object) -> int:
    """Call a function whose last parameter is `errcode_ret`."""
    code = ctypes.c_int32()
    made = function(*arguments, ctypes.byref(code))
    check(code.value, doing)
    return made or 0


def query(function: Callable[..., int], name: str, *subject: int, default: Any = None) -> Any:
    """The answer to a `clGet*Info` query. A refusal gives `default` or, without one, an error."""
    question, size = QUERIES[name], ctypes.c_size_t()
    code = function(*subject, question.code, 0, None, ctypes.byref(size))
    answer = ctypes.create_string_buffer(size.value)
    if not code and size.value:
        code = function(*subject, question.code, size.value, answer, None)
    if code and default is not None:
        return default
    check(code, f"answer CL_{name}")
    # NVIDIA answers some queries for a size with four bytes.
    return question.decode(answer.raw.ljust(8, b"\0") if question.layout == "ulong" else answer.raw)


def words(values: Sequence[int]) -> Any:
    """A C array of pointer-sized words, for sizes or handles. It is NULL if there are none."""
    return (ctypes.c_size_t * len(values))(*values) if values else None


class DriverObject:
    """Owns one reference to a driver's object, which the releaser gives back once this is dropped.

    `value` is the C handle. Whatever the object `needs` is kept alive until that release. `size` is
    the memory that it holds, by which the releaser judges how long the release can be put off.
    """

    __slots__ = ("_needs", "_release", "_size", "value")
    # The class keeps these, as the module's globals are gone when the last objects are dropped.
    _later, _item = releaser.put, Release

    def __init__(
        self,
        value: int,
        release: Callable[[int], object],
        needs: object = None,
        size: int = SMALL_OBJECT_BYTES,
    ) -> None:
        self.value = value
        self._release = release
        self._needs = needs
        self._size = size

    @uninterrupted
    def __del__(self) -> None:
        self._later(self._item(self._release, self.value, self._needs, self._size))
