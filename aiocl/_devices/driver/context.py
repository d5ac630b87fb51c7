"""A driver's context, and what its queues and builds need to know of each device."""

from collections.abc import Sequence

from aiocl._devices.driver.api import DriverObject, create, loader, query, words
from aiocl._devices.driver.clock import DeviceClock
from aiocl._devices.driver.heartbeat import Heartbeat
from aiocl._devices.driver.images import Formats
from aiocl._devices.driver.info import DriverInfo
from aiocl._devices.driver.memory import Uploader
from aiocl._devices.driver.releases import releaser
from aiocl._devices.driver.threads import slow_calls
from aiocl._model import Device, Error, ErrorCode

_CONTEXT_PLATFORM = 0x1084
# A context counts as this large, so that only a few closed ones can be waiting for their release.
CONTEXT_BYTES = 64 << 20


class DriverContext:
    def __init__(self, driver: DriverInfo, devices: Sequence[Device]) -> None:
        cl, ids = loader(), [driver.ids[device] for device in devices]
        self.driver = driver
        releaser.start()
        properties = words([_CONTEXT_PLATFORM, driver.platform, 0])
        arguments = (properties, len(ids), words(ids), None, None)
        with slow_calls:
            value = create(cl.clCreateContext, "make a context", *arguments)
            self.driver_object = DriverObject(value, cl.clReleaseContext, size=CONTEXT_BYTES)
            self.uploader = Uploader(self.driver_object, ids[0]) if driver.is_nvidia else None
        self.queue_properties: dict[Device, int] = {
            device: query(cl.clGetDeviceInfo, "DEVICE_QUEUE_ON_HOST_PROPERTIES", identifier)
            for device, identifier in zip(devices, ids, strict=True)
        }
        self.image_formats = Formats(value, any(device.image_support for device in devices))
        self.clocks = {device: DeviceClock() for device in devices}
        remote = devices if driver.may_be_remote else ()
        self._heartbeats = {device: Heartbeat(driver.ids[device]) for device in remote}

    def is_lost(self, device: Device) -> bool:
        """Whether the device is gone, or is on a server that has stopped answering."""
        identifier, heartbeat = self.driver.ids[device], self._heartbeats.get(device)
        if heartbeat is not None and heartbeat.has_stopped(self.driver_object):
            return True
        return not query(loader().clGetDeviceInfo, "DEVICE_AVAILABLE", identifier, default=0)

    def check_present(self, device: Device) -> None:
        if self.is_lost(device):
            raise Error(f"{device.name!r} is not available", ErrorCode.DEVICE_NOT_AVAILABLE)

    def close(self) -> None:
        """Drop the driver's objects now, since this one may linger in a reference cycle."""
        del self.driver_object, self.uploader
