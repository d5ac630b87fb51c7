"""What aiocl knows of one installed driver, including the quirks that it must work around."""

import os

from aiocl._devices.driver.api import loader, query
from aiocl._model import Device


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
