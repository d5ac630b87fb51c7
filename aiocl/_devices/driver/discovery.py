"""Lists the devices of the installed drivers, as `Device` values."""

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

from aiocl._devices.backend import Backend
from aiocl._devices.driver.api import loader, query
from aiocl._devices.driver.info import DriverInfo, check_version, svm_capabilities, version_in
from aiocl._devices.driver.threads import slow_calls
from aiocl._devices.installed import InstalledDevice
from aiocl._model import Device, DeviceType, Error
from aiocl._scheduler import Scheduler

ALL_TYPES = 0xFFFFFFFF
_OLD_VERSIONS = ((1, 0), (1, 1), (1, 2), (2, 0))
_listing = threading.Lock()


class Driver(DriverInfo):
    """The `driver` of its devices, through which a context opens its backend."""

    def open_backend(self, scheduler: Scheduler, devices: Sequence[Device]) -> Backend:
        # A program that only lists the devices should not have to load the backend.
        from aiocl._devices.driver.backend import DriverBackend

        for device in devices:
            check_version(self.ids[device])
        return DriverBackend(self, scheduler, devices)


def installed_devices() -> tuple[Device, ...]:
    """Every device that the loader offers, if there is one. The first call loads the drivers."""
    with _listing, slow_calls:
        return _installed()


@functools.cache
def _installed() -> tuple[Device, ...]:
    try:
        cl = loader()
    except OSError:
        return ()
    devices: list[Device] = []
    for platform in list_ids(cl.clGetPlatformIDs):
        try:
            driver = Driver(platform)
            if driver.name != "aiocl":  # aiocl's own driver would list the interpreter again.
                identifiers = list_ids(cl.clGetDeviceIDs, platform, ALL_TYPES)
                driver.ids = {_describe(driver, one): one for one in identifiers}
                devices += driver.ids
        except Error as error:
            import logging

            logging.getLogger("aiocl").warning("leaving out an OpenCL platform: %s", error)
    return tuple(devices)


def list_ids(function: Callable[..., int], *arguments: int) -> list[int]:
    """The handles that a `clGet*IDs` function lists."""
    count = ctypes.c_uint32()
    if function(*arguments, 0, None, ctypes.byref(count)) or not count.value:
        return []
    handles = (ctypes.c_size_t * count.value)()
    return [] if function(*arguments, count.value, handles, None) else list(handles)


def _describe(driver: Driver, identifier: int) -> Device:
    def ask(name: str, default: Any = None) -> Any:
        return query(loader().clGetDeviceInfo, f"DEVICE_{name}", identifier, default=default)

    highest = version_in(ask("OPENCL_C_VERSION", ""))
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
        svm_capabilities=svm_capabilities(identifier),
        driver=driver,
    )


def c_versions(identifier: int) -> list[tuple[int, int]]:
    """The versions of OpenCL C that a device has. Before OpenCL 3.0 it names only the highest."""
    ask = loader().clGetDeviceInfo
    listed = query(ask, "DEVICE_OPENCL_C_ALL_VERSIONS", identifier, default=[])
    highest = version_in(query(ask, "DEVICE_OPENCL_C_VERSION", identifier, default=""))
    return [version[:2] for _, version in listed] or [v for v in _OLD_VERSIONS if v <= highest]
