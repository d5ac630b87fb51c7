"""A device, as data."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, ClassVar, Self

from aiocl._model.enums import DeviceType, ErrorCode, SVMCapabilities
from aiocl._model.errors import Error
from aiocl._model.extensions import EXTENSIONS
from aiocl._model.machine import cpu_count, memory_bytes
from aiocl._model.semantics import Semantics, check_sub_group_size
from aiocl._model.target import FEATURES, IMAGES, SUB_GROUPS, VERSIONS, Limits, Target, target_with

MAX_GROUP_SIZE = 1024
MAX_LOCAL_BYTES = 1 << 20
_AMPLE_PARAMETER_BYTES = 1 << 30
_UNLIMITED = (
    *("compute_units", "global_mem_size", "max_mem_alloc_size"),
    *("max_constant_buffer_size", "max_constant_args", "max_parameter_size"),
)
_MOST_PIXELS = 1 << 30  # The built-ins clamp coordinates to this.
IMAGE_LIMITS = (
    *("image_max_array_size", "image_max_buffer_size"),
    *("image_pitch_alignment", "image_base_address_alignment"),
    *("max_read_image_args", "max_write_image_args", "max_read_write_image_args", "max_samplers"),
)
"""The fields that have the names of their queries in the C API."""
_LISTS = (
    *("opencl_c_features", "extensions"),
    *("max_work_item_sizes", "image2d_max_size", "image3d_max_size"),
)
_TYPES = {"name": str, "vendor": str, "type": DeviceType, "svm_capabilities": SVMCapabilities}


@dataclass(frozen=True, eq=False, kw_only=True)
class Device:
    """What a device is and allows. `Device(...)` makes an interpreter with the given limits."""

    name: str = "aiocl interpreter"
    vendor: str = "aiocl"
    type: DeviceType = DeviceType.CPU
    opencl_c_versions: Sequence[tuple[int, int]] = tuple(row.number for row in VERSIONS)
    opencl_c_features: Sequence[str] = FEATURES
    extensions: Sequence[str] = tuple(row.name for row in EXTENSIONS)
    compute_units: int = field(default_factory=cpu_count)
    max_work_group_size: int = MAX_GROUP_SIZE
    max_work_item_sizes: Sequence[int] = (MAX_GROUP_SIZE,) * 3
    non_uniform_work_groups: bool = True
    sub_group_size: int = 16
    """Work-items in a sub-group, or 0 if it has none. On a real device, a kernel's may differ."""
    global_mem_size: int = field(default_factory=memory_bytes)
    max_mem_alloc_size: int = field(default_factory=lambda: memory_bytes() // 2)
    max_constant_buffer_size: int = 16 << 20
    max_constant_args: int = 1 << 16
    max_parameter_size: int = _AMPLE_PARAMETER_BYTES
    local_mem_size: int = 256 << 10
    buffer_alignment: int = 128
    """Bytes that a sub-buffer's offset must be a multiple of."""
    svm_capabilities: SVMCapabilities = (
        SVMCapabilities.COARSE_GRAIN_BUFFER
        | SVMCapabilities.FINE_GRAIN_BUFFER
        | SVMCapabilities.ATOMICS
    )
    image_support: bool = True
    image2d_max_size: Sequence[int] = (16384,) * 2
    image3d_max_size: Sequence[int] = (2048,) * 3
    image_max_array_size: int = 2048
    image_max_buffer_size: int = 1 << 27
    image_pitch_alignment: int = 32
    """Pixels that the rows of a 2D image from a buffer must be a multiple of apart."""
    image_base_address_alignment: int = 32
    """Pixels that the address of such a buffer's host memory must be a multiple of."""
    max_read_image_args: int = 128
    max_write_image_args: int = 64
    max_read_write_image_args: int = 64
    max_samplers: int = 16
    _is_interpreter: ClassVar[bool] = True

    def __post_init__(self) -> None:
        try:
            versions = sorted({(int(major), int(minor)) for major, minor in self.opencl_c_versions})
        except (TypeError, ValueError):
            raise Error("versions are pairs, such as (1, 2)", ErrorCode.INVALID_VALUE) from None
        object.__setattr__(self, "opencl_c_versions", tuple(versions))
        for name in _LISTS:
            items = getattr(self, name)
            if isinstance(items, str) or not isinstance(items, Iterable):
                raise Error(f"{name} must be a list, not {items!r}", ErrorCode.INVALID_VALUE)
            object.__setattr__(self, name, tuple(items))
        if self._is_interpreter:
            self._check_limits()

    def __repr__(self) -> str:
        return f"<aiocl.Device {self.name!r}>"

    @property
    def opencl_c_version(self) -> str:
        """The legacy version string: the highest 1.x version, the default of `-cl-std`."""
        old = [version for version in self.opencl_c_versions if version < (2, 0)]
        return "OpenCL C {}.{}".format(*(old[-1] if old else self.opencl_c_versions[0]))

    def replace(self, **changes: Any) -> Self:
        """Another device, with some fields changed."""
        if not self._is_interpreter:
            raise Error(f"{self.name!r} is a real device", ErrorCode.INVALID_DEVICE)
        return dataclasses.replace(self, **changes)

    def _check_limits(self) -> None:
        """Refuse what the interpreter cannot do."""
        sizes = self.max_work_item_sizes
        if (len(self.image2d_max_size), len(self.image3d_max_size)) != (2, 3):
            raise Error("image2d_max_size has 2 sizes, image3d_max_size 3", ErrorCode.INVALID_VALUE)
        for name, value, most in (
            ("max_work_group_size", self.max_work_group_size, MAX_GROUP_SIZE),
            *(("max_work_item_sizes", size, MAX_GROUP_SIZE) for size in sizes),
            ("the length of max_work_item_sizes", len(sizes), 3),
            ("local_mem_size", self.local_mem_size, MAX_LOCAL_BYTES),
            ("buffer_alignment", self.buffer_alignment, 4096),
            *(("image2d_max_size", size, _MOST_PIXELS) for size in self.image2d_max_size),
            *(("image3d_max_size", size, _MOST_PIXELS) for size in self.image3d_max_size),
            *((name, getattr(self, name), _MOST_PIXELS) for name in IMAGE_LIMITS),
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
        size = check_sub_group_size(self.sub_group_size)
        is_wanted = {SUB_GROUPS: size, IMAGES: self.image_support}
        features = [name for name in self.opencl_c_features if is_wanted.get(name, True)]
        object.__setattr__(self, "image_support", IMAGES in features)
        object.__setattr__(self, "opencl_c_features", features)
        object.__setattr__(self, "sub_group_size", size if SUB_GROUPS in features else 0)
        # Leaving out one name can remove others too.
        target = target_of(self)
        object.__setattr__(self, "extensions", tuple(row.name for row in target.extensions))
        object.__setattr__(self, "opencl_c_features", target.features)


def reported_parameter_size(device: Device) -> int:
    """What the C API says of `max_parameter_size`.

    Some programs, such as the conformance suite, generate as many arguments as the answer has room
    for. The default has room for more than any compiler could take, so it is understated.
    """
    size = device.max_parameter_size
    return 4096 if size >= _AMPLE_PARAMETER_BYTES else size


def target_of(device: Device, semantics: Semantics | None = None) -> Target:
    """What the interpreter's compiler accepts for a device."""
    macros = (macro.partition("=") for macro in (semantics.macros if semantics else ()))
    return dataclasses.replace(
        target_with(device.opencl_c_versions, device.extensions, device.opencl_c_features),
        macros=tuple((name, value if equals else "1") for name, equals, value in macros),
        limits=Limits(
            local_bytes=device.local_mem_size,
            constant_bytes=device.max_constant_buffer_size,
            parameter_bytes=device.max_parameter_size,
        ),
        pointer_argument_versions=semantics.struct_pointer_versions if semantics else None,
    )
