"""Devices of installed drivers, and how they differ from the interpreter's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from aiocl._devices.backend import Backend
from aiocl._model import LIMIT_FIELDS, Device, Semantics, SVMCapabilities
from aiocl._scheduler import Scheduler


class InstalledDriver(Protocol):
    """Its `str` is its name and version. Devices can share a context if they have the same one."""

    def open_backend(self, scheduler: Scheduler, devices: Sequence[Device]) -> Backend: ...


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class InstalledDevice(Device):
    """A real device, whose fields are what its driver reports."""

    driver: InstalledDriver
    _is_interpreter: ClassVar[bool] = False


def driver_of(device: Device) -> InstalledDriver | None:
    """The driver that a device belongs to, or None for the interpreter."""
    return device.driver if isinstance(device, InstalledDevice) else None


def with_semantics(device: Device, semantics: Semantics) -> Device:
    """An interpreter with the language versions, SVM, sub-groups and limits of `semantics`.

    It is `device` itself if that is a real one, or has them already.
    """
    if driver_of(device) is not None:
        return device
    changes = _lowered_limits(device, semantics)
    if device.svm_capabilities and not semantics.has_svm:
        changes["svm_capabilities"] = SVMCapabilities(0)
    versions = semantics.opencl_c_versions
    if versions is not None and set(versions) != set(device.opencl_c_versions):
        changes["opencl_c_versions"] = versions
    if device.sub_group_size and semantics.sub_group_size not in (None, device.sub_group_size):
        changes["sub_group_size"] = semantics.sub_group_size
    return device.replace(**changes) if changes else device


def _lowered_limits(device: Device, semantics: Semantics) -> dict[str, Any]:
    """The fields of `device` that the limits of `semantics` change."""
    lowered: dict[str, Any] = {}
    for name in LIMIT_FIELDS:
        own, limit = getattr(device, name), getattr(semantics, name)
        if limit is not None:
            least = tuple(map(min, own, limit)) if isinstance(limit, tuple) else min(own, limit)
            if least != own:
                lowered[name] = least
    # The specification lets one allocation take a quarter of global memory, up to 1 GiB. So a
    # device that allows less than 1 GiB cannot have more than four times as much in all.
    allocation = lowered.get("max_mem_alloc_size")
    if allocation is not None and allocation < 1 << 30:
        lowered["global_mem_size"] = min(device.global_mem_size, 4 * allocation)
    return lowered
