"""A driver's buffers and SVM allocations."""

import functools
import threading

from aiocl._devices.driver.api import Handle, check, create, loader, words
from aiocl._devices.driver.threads import traffic
from aiocl._devices.host_memory import address_of, bytes_at
from aiocl._model import Allocation, AllocationKind, MemFlags, Storage

SVM_ALIGNMENT = 128  # the most that every driver must honour
_REGION = 0x1220
_ACCESS = MemFlags.READ_WRITE | MemFlags.READ_ONLY | MemFlags.WRITE_ONLY
_UPLOADABLE = _ACCESS | MemFlags.ALLOC_HOST_PTR  # the host's access has been checked already


class Uploader:
    """Fills new buffers through a queue of its own, beside the kernels that are running.

    Given the content at a buffer's making, NVIDIA waits for them all at its first use.
    """

    def __init__(self, context: Handle, device: int) -> None:
        cl = loader()
        value = create(cl.clCreateCommandQueue, "make a queue", context.value, device, 0)
        self._queue = Handle(value, cl.clReleaseCommandQueue, context)

    def write(self, buffer: int, size: int, host: int) -> int:
        """Returns the driver's code. A blocking write would lock other calls out."""
        cl, queue, event = loader(), self._queue.value, words([0])
        code: int = cl.clEnqueueWriteBuffer(queue, buffer, 0, 0, size, host, 0, None, event)
        if not code:
            code = cl.clWaitForEvents(1, event)
            cl.clReleaseEvent(event[0])
        return code


class Memory:
    """A storage's handle. `home` is the device that is known to hold it, or 0."""

    __slots__ = ("handle", "home")

    def __init__(self, handle: Handle | None) -> None:
        self.handle = handle
        self.home = 0


class BufferMemory(Memory):
    """The driver hears of a buffer only from the thread that hands over its first command."""

    __slots__ = ("_content", "_context", "_host", "_making", "_uploader")

    def __init__(
        self, context: Handle, allocation: Allocation, host: int, uploader: Uploader | None
    ) -> None:
        super().__init__(None)
        self._context = context
        self._uploader = uploader
        self._making = threading.Lock()
        self._host, self._content = host, None
        if host and allocation.flags & MemFlags.COPY_HOST_PTR:
            self._content = bytes_at(host, allocation.size, None).copy()
            self._host = address_of(self._content)

    def made(self, storage: Storage) -> Handle:
        with self._making:
            if self.handle is None:
                self.handle = self._make(storage)
                self._content = None
            return self.handle

    def _make(self, storage: Storage) -> Handle:
        cl, allocation, context = loader(), storage.allocation, self._context
        size, flags, doing = allocation.size, allocation.flags, f"allocate {allocation}"
        if self._uploader is not None and self._content is not None:
            value = create(cl.clCreateBuffer, doing, context.value, flags & _UPLOADABLE, size, None)
            handle = Handle(value, cl.clReleaseMemObject, context, size)
            check(self._uploader.write(value, size, self._host), doing)
            return handle
        if allocation.kind is AllocationKind.BUFFER:
            value = create(cl.clCreateBuffer, doing, context.value, flags, size, self._host)
            return Handle(value, cl.clReleaseMemObject, (context, storage.loan), size)
        assert isinstance(storage.owner, Storage)
        parent = storage.owner.handle.made(storage.owner)
        region, own = words((allocation.offset, size)), flags & _ACCESS
        value = create(cl.clCreateSubBuffer, doing, parent.value, own, _REGION, region)
        return Handle(value, cl.clReleaseMemObject, parent)


def buffer_of(storage: Storage | None) -> int:
    """The `cl_mem`, or NULL for no storage. The first call for a buffer may wait."""
    if storage is None:
        return 0
    handle: Handle = storage.handle.handle or storage.handle.made(storage)
    return handle.value


def is_newly_borrowed(storage: Storage | None) -> bool:
    """Whether it is the host's own memory, which no command has used yet."""
    if storage is None or storage.handle.handle is not None:
        return False
    return MemFlags.USE_HOST_PTR in storage.allocation.flags


def allocate_svm(context: Handle, allocation: Allocation, alignment: int) -> Memory:
    cl, slack = loader(), alignment if alignment > SVM_ALIGNMENT else 0
    with traffic:  # only the driver can say what the address is, and the caller needs it now
        address = cl.clSVMAlloc(context.value, allocation.flags, allocation.size + slack, 0)
    if not address:
        raise MemoryError
    allocation.address = address + (-address % slack if slack else 0)
    free = functools.partial(cl.clSVMFree, context.value)
    return Memory(Handle(address, free, context, allocation.size))
