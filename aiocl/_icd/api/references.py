"""Retain and release."""

from aiocl._icd.dispatch import implements
from aiocl._icd.handles import Handle

_COUNTED = ("Context", "CommandQueue", "MemObject", "Program", "Kernel", "Event", "Sampler")

implements(*(f"clRetain{name}" for name in _COUNTED))(Handle.retain)
implements(*(f"clRelease{name}" for name in _COUNTED))(Handle.release)


@implements("clRetainDevice", "clReleaseDevice", "clRetainDeviceEXT", "clReleaseDeviceEXT")
def keep_root_device(device: Handle) -> None:
    """These calls do nothing for a root device, and aiocl has no sub-devices."""
