"""A device, as data."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from aiocl._model.enums import DeviceType, ErrorCode, SVMCapabilities
from aiocl._model.errors import Error

if TYPE_CHECKING:
    from aiocl._compiler import Target
    from aiocl._devices.backend import Backend
    from aiocl._scheduler.engine.scheduler import Scheduler

MAX_GROUP_SIZE = 1024
MAX_LOCAL_BYTES = 1 << 20
_HOST_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
_UNLIMITED = ("compute_units", "global_mem_size", "max_mem_alloc_size", "max_constant_buffer_size")
_TYPES = {"name": str, "vendor": str, "type": DeviceType, "svm_capabilities": SVMCapabilities}


def _everything() -> Target:
    from aiocl._compiler import Target

    return Target()


def cpu_count() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True, eq=False, kw_only=True)
class Device:
    """What a device is and allows. `Device(...)` makes an interpreter with the given limits."""

    name: str = "aiocl interpreter"
    vendor: str = "aiocl"
    type: DeviceType = DeviceType.CPU
    opencl_c_versions: Sequence[tuple[int, int]] = field(
        default_factory=lambda: [row.number for row in _everything().versions]
    )
    opencl_c_features: Sequence[str] = field(default_factory=lambda: _everything().features)
    extensions: Sequence[str] = field(
        default_factory=lambda: [row.name for row in _everything().extensions]
    )
    compute_units: int = field(default_factory=cpu_count)
    max_work_group_size: int = MAX_GROUP_SIZE
    max_work_item_sizes: Sequence[int] = (MAX_GROUP_SIZE,) * 3
    non_uniform_work_groups: bool = True
    global_mem_size: int = _HOST_BYTES
    max_mem_alloc_size: int = _HOST_BYTES // 2
    max_constant_buffer_size: int = 16 << 20
    local_mem_size: int = 256 << 10
    buffer_alignment: int = 128
    """Bytes that a sub-buffer's offset must be a multiple of."""
    svm_capabilities: SVMCapabilities = (
        SVMCapabilities.COARSE_GRAIN_BUFFER
        | SVMCapabilities.FINE_GRAIN_BUFFER
        | SVMCapabilities.ATOMICS
    )
    _driver: Callable[[Scheduler, Sequence[Device]], Backend] | None = None
    """Opens an installed driver's backend; equal for devices that can share a context."""

    def __post_init__(self) -> None:
        try:
            versions = sorted({(int(major), int(minor)) for major, minor in self.opencl_c_versions})
        except (TypeError, ValueError):
            raise Error("versions are pairs, such as (1, 2)", ErrorCode.INVALID_VALUE) from None
        object.__setattr__(self, "opencl_c_versions", tuple(versions))
        for name in ("opencl_c_features", "extensions", "max_work_item_sizes"):
            items = getattr(self, name)
            if isinstance(items, str) or not isinstance(items, Iterable):
                raise Error(f"{name} must be a list, not {items!r}", ErrorCode.INVALID_VALUE)
            object.__setattr__(self, name, tuple(items))
        if self._driver is None:
            self._check_interpreter()

    def __repr__(self) -> str:
        return f"<aiocl.Device {self.name!r}>"

    @property
    def opencl_c_version(self) -> str:
        """The legacy version string: the highest 1.x version, the default of `-cl-std`."""
        old = [version for version in self.opencl_c_versions if version < (2, 0)]
        return "OpenCL C {}.{}".format(*(old[-1] if old else self.opencl_c_versions[0]))

    def replace(self, **changes: Any) -> Self:
        """Another device, with some fields changed."""
        if self._driver is not None:
            raise Error(f"{self.name!r} is a real device", ErrorCode.INVALID_DEVICE)
        return dataclasses.replace(self, **changes)

    def _check_interpreter(self) -> None:
        from aiocl._devices.interpreter.language import target_of

        sizes = self.max_work_item_sizes
        for name, value, most in (
            ("max_work_group_size", self.max_work_group_size, MAX_GROUP_SIZE),
            *(("max_work_item_sizes", size, MAX_GROUP_SIZE) for size in sizes),
            ("the length of max_work_item_sizes", len(sizes), 3),
            ("local_mem_size", self.local_mem_size, MAX_LOCAL_BYTES),
            ("buffer_alignment", self.buffer_alignment, 4096),
            *((name, getattr(self, name), 2**63) for name in _UNLIMITED),
        ):
            if not (isinstance(value, Integral) and 1 <= int(value) <= most):
                raise Error(f"{name} must be 1 to {most}, not {value!r}", ErrorCode.INVALID_VALUE)
        for name, kind in _TYPES.items():
            value = getattr(self, name)
            if not isinstance(value, str if kind is str else int):
                raise Error(
                    f"{name} must be a {kind.__name__}, not {value!r}", ErrorCode.INVALID_VALUE
                )
            object.__setattr__(self, name, kind(value))
        # The compiler has the last word: doubles, for one, go with either of their two names.
        target = target_of(self)
        object.__setattr__(self, "extensions", tuple(row.name for row in target.extensions))
        object.__setattr__(self, "opencl_c_features", target.features)
