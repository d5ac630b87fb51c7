"""Devices of installed drivers, and how they differ from the interpreter's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from aiocl._devices.backend import Backend
from aiocl._model import Device, Semantics, SVMCapabilities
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
    """An interpreter with the language versions and SVM of `semantics`.

    It is `device` itself if that is a real one, or has them already.
    """
    if driver_of(device) is not None:
        return device
    if device.svm_capabilities and not semantics.has_svm:
        device = device.replace(svm_capabilities=SVMCapabilities(0))
    versions = semantics.opencl_c_versions
    if versions is None or set(versions) == set(device.opencl_c_versions):
        return device
    return device.replace(opencl_c_versions=versions)
