"""A driver's buffers, images and SVM allocations."""

import functools
import threading

from aiocl._core.blocks import address_of
from aiocl._devices.driver.api import DriverObject, check, create, loader, words
from aiocl._devices.driver.images import create_image
from aiocl._devices.driver.threads import slow_calls
from aiocl._devices.host_memory import bytes_at
from aiocl._model import Allocation, AllocationKind, MemFlags, Storage

SVM_ALIGNMENT = 128  # This is the largest alignment that every driver must honour.
_REGION = 0x1220
_ACCESS = MemFlags.READ_WRITE | MemFlags.READ_ONLY | MemFlags.WRITE_ONLY
# The uploader's write would break a flag that limits the host's access, so those flags are left
# out. aiocl enforces them itself.
_UPLOADABLE = _ACCESS | MemFlags.ALLOC_HOST_PTR


class Uploader:
    """Fills new buffers through a queue of its own, beside the kernels that are running.

    If NVIDIA is given the content when a buffer is created, the buffer's first use waits for all
    running kernels.
    """

    def __init__(self, context: DriverObject, device: int) -> None:
        cl = loader()
        value = create(cl.clCreateCommandQueue, "make a queue", context.value, device, 0)
        self._queue = DriverObject(value, cl.clReleaseCommandQueue, context)

    def write(self, buffer: int, size: int, host: int) -> int:
        """Return the driver's code. It waits by the event: a blocking write locks calls out."""
        cl, queue, event = loader(), self._queue.value, words([0])
        code: int = cl.clEnqueueWriteBuffer(queue, buffer, 0, 0, size, host, 0, None, event)
        if not code:
            code = cl.clWaitForEvents(1, event)
            cl.clReleaseEvent(event[0])
        return code


class Memory:
    """A storage's handle."""

    __slots__ = ("driver_object", "resident_on")

    def __init__(self, driver_object: DriverObject | None) -> None:
        self.driver_object = driver_object
        self.resident_on = 0
        """The id of the device that is known to hold it, or 0. A launch there moves no memory."""


class BufferMemory(Memory):
    """A buffer or an image. Creating one may block, so that is left to the feeder that hands over
    its first command. Until then, this keeps a copy of any initial content.
    """

    __slots__ = ("_content", "_context", "_creating", "_host", "_uploader")

    def __init__(
        self, context: DriverObject, allocation: Allocation, host: int, uploader: Uploader | None
    ) -> None:
        super().__init__(None)
        self._context = context
        self._uploader = uploader
        self._creating = threading.Lock()
        self._host, self._content = host, None
        if host and allocation.flags & MemFlags.COPY_HOST_PTR:
            self._content = bytes_at(host, allocation.size, None).copy()
            self._host = address_of(self._content)

    def ensure_created(self, storage: Storage) -> DriverObject:
        with self._creating:
            if self.driver_object is None:
                self.driver_object = self._create(storage)
                self._content = None
            return self.driver_object

    def _create(self, storage: Storage) -> DriverObject:
        cl, allocation, context = loader(), storage.allocation, self._context
        size, flags, doing = allocation.size, allocation.flags, f"allocate {allocation}"
        if allocation.image is not None and allocation.parent is None:
            value = create_image(context.value, allocation, flags, self._host, 0)
            return DriverObject(value, cl.clReleaseMemObject, (context, storage.loan), size)
        if self._uploader is not None and self._content is not None:
            value = create(cl.clCreateBuffer, doing, context.value, flags & _UPLOADABLE, size, None)
            buffer = DriverObject(value, cl.clReleaseMemObject, context, size)
            check(self._uploader.write(value, size, self._host), doing)
            return buffer
        if allocation.kind is AllocationKind.BUFFER:
            value = create(cl.clCreateBuffer, doing, context.value, flags, size, self._host)
            return DriverObject(value, cl.clReleaseMemObject, (context, storage.loan), size)
        assert isinstance(storage.owner, Storage)
        whole: BufferMemory = storage.owner.handle
        parent = whole.ensure_created(storage.owner)
        region, own = words((allocation.offset, size)), flags & _ACCESS
        if allocation.image is not None:
            value = create_image(context.value, allocation, own, 0, parent.value)
        else:
            value = create(cl.clCreateSubBuffer, doing, parent.value, own, _REGION, region)
        return DriverObject(value, cl.clReleaseMemObject, parent)


def buffer_of(storage: Storage | None) -> int:
    """The `cl_mem`, or NULL for no storage. The first call for a buffer may wait."""
    if storage is None:
        return 0
    memory: BufferMemory = storage.handle
    return (memory.driver_object or memory.ensure_created(storage)).value


def is_unused_host_memory(storage: Storage | None) -> bool:
    """Whether it is a buffer over the host's own memory, and no command has used it yet."""
    if storage is None or storage.handle.driver_object is not None:
        return False
    return MemFlags.USE_HOST_PTR in storage.allocation.flags


def allocate_svm(context: DriverObject, allocation: Allocation, alignment: int) -> Memory:
    cl, slack = loader(), alignment if alignment > SVM_ALIGNMENT else 0
    # This call cannot be left to a thread, because the caller needs the address now.
    with slow_calls:
        address = cl.clSVMAlloc(context.value, allocation.flags, allocation.size + slack, 0)
    if not address:
        raise MemoryError
    allocation.address = address + (-address % slack if slack else 0)
    free = functools.partial(cl.clSVMFree, context.value)
    return Memory(DriverObject(address, free, context, allocation.size))
