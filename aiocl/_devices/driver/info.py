"""What aiocl knows of one installed driver, including the quirks that it must work around."""

import functools
import os
import re

from aiocl._devices.driver.api import loader, query
from aiocl._model import Device, Error, ErrorCode, SVMCapabilities

# The loader may be older than its drivers. Here is a function that came after each version.
_FIRST_LACKED = {(1, 1): "clLinkProgram", (1, 2): "clSVMAlloc", (2, 0): "clEnqueueSVMMigrateMem"}


def version_in(text: str) -> tuple[int, int]:
    match = re.search(r"(\d+)\.(\d+)", text)
    return (int(match[1]), int(match[2])) if match else (1, 0)


@functools.cache
def api_version(device: int) -> tuple[int, int]:
    """The version of OpenCL whose functions can be called for a device.

    Ask before calling one that is later than 1.2. The loader does not check, and jumps through an
    entry that an older driver's table does not have.
    """
    cl = loader()
    platform = query(cl.clGetDeviceInfo, "DEVICE_PLATFORM", device)
    return min(
        version_in(query(cl.clGetDeviceInfo, "DEVICE_VERSION", device)),
        version_in(query(cl.clGetPlatformInfo, "PLATFORM_VERSION", platform)),
        *(version for version, lacked in _FIRST_LACKED.items() if not hasattr(cl, lacked)),
    )


def check_version(device: int) -> None:
    """Refuse a device that is too old for aiocl."""
    if (version := api_version(device)) < (1, 2):
        name = query(loader().clGetDeviceInfo, "DEVICE_NAME", device).strip()
        raise Error(
            f"aiocl needs OpenCL 1.2 or later, but {name!r}, its driver or the loader has only "
            f"{version[0]}.{version[1]}",
            ErrorCode.INVALID_DEVICE,
        )


def svm_capabilities(device: int) -> SVMCapabilities:
    """Some devices of OpenCL 1.2 answer this query, though nothing promises them the functions."""
    bits = query(loader().clGetDeviceInfo, "DEVICE_SVM_CAPABILITIES", device, default=0)
    return SVMCapabilities(bits if api_version(device) >= (2, 0) else 0)


class DriverInfo:
    """A driver is what the C API calls a platform."""

    def __init__(self, platform: int) -> None:
        ask = loader().clGetPlatformInfo
        self.platform = platform
        self.name: str = query(ask, "PLATFORM_NAME", platform)
        self.version: str = query(ask, "PLATFORM_VERSION", platform)
        self.ids: dict[Device, int] = {}
        """The `cl_device_id` of each of its devices."""

        self.is_nvidia = "NVIDIA" in self.name
        is_pocl = "PoCL" in self.version
        self.may_be_remote = is_pocl and "remote" in os.environ.get("POCL_DEVICES", "")
        self.has_slow_executable_binaries = is_pocl and not self.may_be_remote

    def __str__(self) -> str:
        return f"{self.name} {self.version}"
