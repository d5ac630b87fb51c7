"""A driver's buffers and SVM allocations."""

import functools
from collections.abc import Callable

from aiocl._devices.driver.api import Handle, create, loader, words
from aiocl._devices.memory import Allocation, AllocationKind, Storage
from aiocl._enums import MemFlags

SVM_ALIGNMENT = 128  # the most that every driver must honour
_REGION = 0x1220
_HOST_POINTER = MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR | MemFlags.COPY_HOST_PTR


class Memory(Handle):
    """A storage's handle. `home` is the device that is known to hold it, or 0."""

    __slots__ = ("home",)

    def __init__(self, value: int, release: Callable[[int], object], needs: object) -> None:
        super().__init__(value, release, needs)
        self.home = 0


class BorrowedMemory(Memory):
    """A buffer over host memory, which the driver must let go of before its owner does."""

    __slots__ = ()

    def __del__(self) -> None:
        self._release(self.value)


def allocate(context: Handle, allocation: Allocation, host: int, parent: Storage | None) -> Memory:
    cl, size, flags = loader(), allocation.size, allocation.flags
    if allocation.kind is AllocationKind.SVM:
        slack = host if host > SVM_ALIGNMENT else 0
        address = cl.clSVMAlloc(context.value, flags, size + slack, 0)
        if not address:
            raise MemoryError
        allocation.address = address + (-address % slack if slack else 0)
        return Memory(address, functools.partial(cl.clSVMFree, context.value), context)
    doing = f"allocate {size} bytes"
    if parent is None:
        value = create(cl.clCreateBuffer, doing, context.value, flags, size, host)
    else:
        region, own = words((allocation.offset, size)), flags & ~_HOST_POINTER
        value = create(cl.clCreateSubBuffer, doing, parent.handle.value, own, _REGION, region)
    kind = BorrowedMemory if flags & MemFlags.USE_HOST_PTR else Memory
    return kind(value, cl.clReleaseMemObject, context)
