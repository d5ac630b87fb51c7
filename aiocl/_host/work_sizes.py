"""The rules for a launch's global size, local size and offset."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from aiocl._devices import driver_of
from aiocl._devices.interpreter import DEFAULT_GROUP
from aiocl._model import (
    Device,
    Error,
    ErrorCode,
    KernelSignature,
    WorkGroupInfo,
    natural,
)

Sizes = int | Sequence[int]
Geometry = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...] | None]
"""A launch's offset, global size and local size."""


def is_plain(value: Any) -> bool:
    """Whether these are sizes that need no conversion, and cannot change."""
    if type(value) is not tuple:
        return type(value) is int and 0 <= value < 2**64
    for size in value:  # noqa: SIM110 (`all` is slower, and every launch comes here)
        if type(size) is not int or not 0 <= size < 2**64:
            return False
    return True


def as_sizes(value: Any, name: str, code: int) -> tuple[int, ...]:
    if is_plain(value):
        return value if type(value) is tuple else (value,)
    sizes = value if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0 else (value,)
    return tuple(natural(size, f"each part of {name}", code) for size in sizes)


def checked_geometry(
    device: Device,
    sizes: tuple[int, ...],
    local_size: Sizes | None,
    offset: Sizes | None,
    signature: KernelSignature,
    info: WorkGroupInfo,
) -> Geometry:
    most = device.max_work_item_sizes
    if not 1 <= len(sizes) <= len(most):
        raise Error(
            f"global_size must have 1 to {len(most)} dimensions, not {len(sizes)}",
            ErrorCode.INVALID_WORK_DIMENSION,
        )
    if math.prod(sizes) >= 2**63:
        raise Error(f"global_size {sizes} is too large", ErrorCode.INVALID_GLOBAL_WORK_SIZE)
    start = (0,) * len(sizes) if offset is None else _check_offset(offset, sizes)
    if local_size is not None or signature.required_work_group_size is not None:
        return start, sizes, _check_group(local_size, sizes, signature, info, device)
    # The interpreter chooses up to `DEFAULT_GROUP` work-items, and a `Device` may allow fewer.
    if driver_of(device) is None and min(device.max_work_group_size, *most) < DEFAULT_GROUP:
        return start, sizes, _fitting_group(sizes, device)
    return start, sizes, None


def _same_dimensions(sizes: tuple[int, ...], other: tuple[int, ...], name: str) -> None:
    if len(other) != len(sizes):
        raise Error(
            f"{name} {other} and global_size {sizes} differ in their number of dimensions",
            ErrorCode.INVALID_WORK_DIMENSION,
        )


def _check_offset(offset: Sizes, sizes: tuple[int, ...]) -> tuple[int, ...]:
    start = as_sizes(offset, "offset", ErrorCode.INVALID_GLOBAL_OFFSET)
    _same_dimensions(sizes, start, "offset")
    if any(first + size >= 2**64 for first, size in zip(start, sizes, strict=True)):
        raise Error(f"offset {start} plus global_size overflows", ErrorCode.INVALID_GLOBAL_OFFSET)
    return start


def _fitting_group(sizes: tuple[int, ...], device: Device) -> tuple[int, ...]:
    largest = min(device.max_work_group_size, DEFAULT_GROUP)
    group: list[int] = []
    for size, most in zip(sizes, device.max_work_item_sizes, strict=False):
        longest = max(1, min(size, most, largest // math.prod(group)))
        group.append(next(length for length in range(longest, 0, -1) if size % length == 0))
    return tuple(group)


def _check_group(
    local_size: Sizes | None,
    sizes: tuple[int, ...],
    signature: KernelSignature,
    info: WorkGroupInfo,
    device: Device,
) -> tuple[int, ...]:
    code, required = ErrorCode.INVALID_WORK_GROUP_SIZE, signature.required_work_group_size
    if local_size is None:
        assert required is not None
        local_size = required[: len(sizes)]
    group = as_sizes(local_size, "local_size", code)
    _same_dimensions(sizes, group, "local_size")
    if required is not None and (*group, 1, 1)[:3] != tuple(required):
        raise Error(f"kernel '{signature.name}' requires local_size {required}, not {group}", code)
    # NVIDIA gives 256 as every kernel's largest group, yet runs larger ones. So a driver is left
    # to refuse for itself.
    largest = info.max_size if driver_of(device) is None else device.max_work_group_size
    if 0 in group:
        raise Error(f"local_size {group} has a 0, so a work-group would be empty", code)
    if math.prod(group) > largest:
        raise Error(
            f"local_size {group} makes {math.prod(group)} work-items, past the device's"
            f" max_work_group_size of {largest}",
            code,
        )
    uneven = False
    for size, length, most in zip(sizes, group, device.max_work_item_sizes, strict=False):
        if length > most:
            raise Error(
                f"local_size {group} exceeds the device's max_work_item_sizes of"
                f" {device.max_work_item_sizes}",
                ErrorCode.INVALID_WORK_ITEM_SIZE,
            )
        uneven = uneven or size % length != 0
    if uneven and not (signature.allows_non_uniform_groups and device.non_uniform_work_groups):
        hint = "; compiling every source with -cl-std=CL2.0 or later allows that"
        hint *= device.non_uniform_work_groups
        raise Error(f"local_size {group} does not divide global_size {sizes}{hint}", code)
    return group
