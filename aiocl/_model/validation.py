"""Checks of arguments that many calls share."""

import operator
from collections.abc import Iterable
from enum import IntEnum, IntFlag
from typing import Any, TypeVar

from aiocl._model.enums import ErrorCode
from aiocl._model.errors import Error

Flags = TypeVar("Flags", bound=IntFlag)
Item = TypeVar("Item")
Member = TypeVar("Member", bound=IntEnum)


def invalid(message: str) -> Error:
    return Error(message, ErrorCode.INVALID_VALUE)


def natural(value: Any, name: str, code: int = ErrorCode.INVALID_VALUE) -> int:
    """`value` as a size_t."""
    try:
        number = value if type(value) is int else operator.index(value)
    except TypeError:
        raise Error(f"{name} must be an integer, not {value!r}", code) from None
    if not 0 <= number < 2**64:
        raise Error(f"{name} must be from 0 to 2**64 - 1, not {number}", code)
    return number


def known_flags(value: Any, allowed: Flags, name: str = "flags") -> Flags:
    bits = natural(value, name)
    if bits & ~int(allowed):
        raise invalid(f"{name} may hold only {allowed.name}, not {bits:#x}")
    return type(allowed)(bits)


def member_of(kind: type[Member], value: Any, code: int = ErrorCode.INVALID_VALUE) -> Member:
    try:
        return kind(value)
    except ValueError:
        shown = f"{value:#x}" if type(value) is int else repr(value)
        raise Error(f"{shown} is not a member of {kind.__name__}", code) from None


def at_most_one(flags: IntFlag, group: IntFlag) -> None:
    if (flags & group).bit_count() > 1:
        raise invalid(f"the flags {(flags & group).name} exclude each other")


def check_callable(function: object, name: str) -> None:
    if not callable(function):
        raise invalid(f"{name} must be a function, not {function!r}")


def listed(items: Iterable[Item], name: str, code: int = ErrorCode.INVALID_VALUE) -> list[Item]:
    if not isinstance(items, Iterable) or isinstance(items, str | bytes):
        raise Error(f"{name} must be a list, not {items!r}", code)
    return list(items)
