"""The loader's platforms and devices, as `Device` values."""

from __future__ import annotations

import ctypes
import functools
import os
import re
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from aiocl._devices.driver.api import loader, query
from aiocl._devices.driver.threads import traffic
from aiocl._devices.installed import InstalledDevice
from aiocl._model import Device, DeviceType, Error, SVMCapabilities

if TYPE_CHECKING:
    from aiocl._devices.backend import Backend
    from aiocl._scheduler import Scheduler

ALL_TYPES = 0xFFFFFFFF
OUT_OF_ORDER = 1
_OLD_VERSIONS = ((1, 0), (1, 1), (1, 2), (2, 0))
_listing = threading.Lock()


class Driver:
    """One platform. It is the `driver` of its devices."""

    def __init__(self, platform: int) -> None:
        ask = loader().clGetPlatformInfo
        self.platform = platform
        self.name: str = query(ask, "PLATFORM_NAME", platform)
        self.version: str = query(ask, "PLATFORM_VERSION", platform)
        self.is_nvidia = "NVIDIA" in self.name
        is_pocl = "PoCL" in self.version
        self.may_be_remote = is_pocl and "remote" in os.environ.get("POCL_DEVICES", "")
        self.has_slow_executable_binaries = is_pocl and not self.may_be_remote
        self.ids: dict[Device, int] = {}

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    def open_backend(self, scheduler: Scheduler, devices: Sequence[Device]) -> Backend:
        from aiocl._devices.driver.backend import DriverBackend

        return DriverBackend(self, scheduler, devices)


def installed_devices() -> tuple[Device, ...]:
    """Every device that the loader offers; none without a loader. The first call loads them."""
    with _listing, traffic:
        return _installed()


@functools.cache
def _installed() -> tuple[Device, ...]:
    try:
        cl = loader()
    except OSError:
        return ()
    devices: list[Device] = []
    for platform in found(cl.clGetPlatformIDs):
        try:
            driver = Driver(platform)
            if driver.name != "aiocl":  # that one is the interpreter, by a longer way
                identifiers = found(cl.clGetDeviceIDs, platform, ALL_TYPES)
                driver.ids = {_describe(driver, one): one for one in identifiers}
                devices += driver.ids
        except Error as error:
            import logging

            logging.getLogger("aiocl").warning("leaving out an OpenCL platform: %s", error)
    return tuple(devices)


def found(function: Callable[..., int], *arguments: int) -> list[int]:
    """The handles that a `clGet*IDs` function lists."""
    count = ctypes.c_uint32()
    if function(*arguments, 0, None, ctypes.byref(count)) or not count.value:
        return []
    handles = (ctypes.c_size_t * count.value)()
    return [] if function(*arguments, count.value, handles, None) else list(handles)


def _describe(driver: Driver, identifier: int) -> Device:
    def ask(name: str, default: Any = None) -> Any:
        return query(loader().clGetDeviceInfo, f"DEVICE_{name}", identifier, default=default)

    highest = _number(ask("OPENCL_C_VERSION"))
    return InstalledDevice(
        name=ask("NAME").strip(),
        vendor=ask("VENDOR").strip(),
        type=DeviceType(ask("TYPE") & ~int(DeviceType.DEFAULT)),
        opencl_c_versions=c_versions(identifier),
        opencl_c_features=[name for name, _ in ask("OPENCL_C_FEATURES", [])],
        extensions=ask("EXTENSIONS").split(),
        compute_units=ask("MAX_COMPUTE_UNITS"),
        max_work_group_size=ask("MAX_WORK_GROUP_SIZE"),
        max_work_item_sizes=ask("MAX_WORK_ITEM_SIZES"),
        non_uniform_work_groups=bool(ask("NON_UNIFORM_WORK_GROUP_SUPPORT", highest >= (2, 0))),
        global_mem_size=ask("GLOBAL_MEM_SIZE"),
        max_mem_alloc_size=ask("MAX_MEM_ALLOC_SIZE"),
        max_constant_buffer_size=ask("MAX_CONSTANT_BUFFER_SIZE"),
        local_mem_size=ask("LOCAL_MEM_SIZE"),
        buffer_alignment=max(ask("MEM_BASE_ADDR_ALIGN") // 8, 1),
        svm_capabilities=SVMCapabilities(ask("SVM_CAPABILITIES", 0)),
        driver=driver,
    )


def c_versions(identifier: int) -> list[tuple[int, int]]:
    ask = loader().clGetDeviceInfo
    listed = query(ask, "DEVICE_OPENCL_C_ALL_VERSIONS", identifier, default=[])
    highest = _number(query(ask, "DEVICE_OPENCL_C_VERSION", identifier))
    return [version[:2] for _, version in listed] or [v for v in _OLD_VERSIONS if v <= highest]


def _number(version: str) -> tuple[int, int]:
    match = re.search(r"(\d+)\.(\d+)", version)
    return (int(match[1]), int(match[2])) if match else (1, 0)
