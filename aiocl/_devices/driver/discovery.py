"""Lists the devices of the installed drivers, as `Device` values."""

import ctypes
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

from aiocl._devices.backend import Backend
from aiocl._devices.driver.api import loader, query
from aiocl._devices.driver.info import DriverInfo, check_version, svm_capabilities, version_in
from aiocl._devices.driver.sub_groups import nominal_sub_group_size
from aiocl._devices.driver.threads import slow_calls
from aiocl._devices.installed import InstalledDevice
from aiocl._model import IMAGE_LIMITS, Device, DeviceType, Error, ErrorCode, logger
from aiocl._scheduler import Scheduler

ALL_TYPES = 0xFFFFFFFF
_OLD_VERSIONS = ((1, 0), (1, 1), (1, 2), (2, 0))
_listing = threading.Lock()
_listed: tuple[Device, ...] | None = None
_listed_in: int | None = None  # the process that loaded the drivers


class Driver(DriverInfo):
    """The `driver` of its devices, through which a context opens its backend."""

    def open_backend(self, scheduler: Scheduler, devices: Sequence[Device]) -> Backend:
        # A program that only lists the devices should not have to load the backend.
        from aiocl._devices.driver.backend import DriverBackend

        _check_not_inherited()
        for device in devices:
            check_version(self.ids[device])
        return DriverBackend(self, scheduler, devices)


def installed_devices() -> tuple[Device, ...]:
    """Every device that the loader offers, if there is one. The first call loads the drivers."""
    global _listed_in, _listed
    if _listed is None:
        _check_not_inherited()
        _listed_in = os.getpid()
        with _listing, slow_calls:
            _listed = _installed() if _listed is None else _listed
    return _listed


def _check_not_inherited() -> None:
    """A driver starts its threads as it is loaded, and would wait for them for ever in a child."""
    if _listed_in not in (None, os.getpid()):
        raise Error(
            "installed drivers do not work in a process that was forked after they were loaded; "
            "fork before looking for devices, or use multiprocessing's 'spawn' method",
            ErrorCode.DEVICE_NOT_AVAILABLE,
        )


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
            logger().warning("leaving out an OpenCL platform: %s", error)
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
        sub_group_size=nominal_sub_group_size(identifier),
        global_mem_size=ask("GLOBAL_MEM_SIZE"),
        max_mem_alloc_size=ask("MAX_MEM_ALLOC_SIZE"),
        max_constant_buffer_size=ask("MAX_CONSTANT_BUFFER_SIZE"),
        max_constant_args=ask("MAX_CONSTANT_ARGS"),
        max_parameter_size=ask("MAX_PARAMETER_SIZE"),
        local_mem_size=ask("LOCAL_MEM_SIZE"),
        buffer_alignment=max(ask("MEM_BASE_ADDR_ALIGN") // 8, 1),
        svm_capabilities=svm_capabilities(identifier),
        image_support=bool(ask("IMAGE_SUPPORT", 0)),
        image2d_max_size=[ask(f"IMAGE2D_MAX_{axis}", 0) for axis in ("WIDTH", "HEIGHT")],
        image3d_max_size=[ask(f"IMAGE3D_MAX_{axis}", 0) for axis in ("WIDTH", "HEIGHT", "DEPTH")],
        **{name: ask(name.upper(), 0) for name in IMAGE_LIMITS},
        driver=driver,
    )


def c_versions(identifier: int) -> list[tuple[int, int]]:
    """The versions of OpenCL C that a device has. Before OpenCL 3.0 it names only the highest."""
    ask = loader().clGetDeviceInfo
    listed = query(ask, "DEVICE_OPENCL_C_ALL_VERSIONS", identifier, default=[])
    highest = version_in(query(ask, "DEVICE_OPENCL_C_VERSION", identifier, default=""))
    return [version[:2] for _, version in listed] or [v for v in _OLD_VERSIONS if v <= highest]
