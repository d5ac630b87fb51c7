"""Buffers, and the host memory that they are filled from and read into."""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aiocl._model.enums import ErrorCode, MemFlags
from aiocl._model.errors import Error
from aiocl._model.memory import (
    Allocation,
    AllocationKind,
    Loan,
    Mapping,
    Place,
    Storage,
    address_of,
)
from aiocl._model.validation import at_most_one, check_callable, invalid, known_flags, natural
from aiocl._scheduler.engine.scheduler import Scheduler
from aiocl._scheduler.graph.calls import Call, CallKind

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._host.context import Context

Array = np.ndarray[Any, Any]
BYTE = np.dtype(np.uint8)

ACCESS = MemFlags.READ_WRITE | MemFlags.WRITE_ONLY | MemFlags.READ_ONLY
HOST_ACCESS = MemFlags.HOST_WRITE_ONLY | MemFlags.HOST_READ_ONLY | MemFlags.HOST_NO_ACCESS
HOST_POINTER = MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR | MemFlags.COPY_HOST_PTR


class RawMemory(NamedTuple):
    """Stands in for a host array where the caller has only a C pointer, and keeps it valid."""

    address: int
    nbytes: int = 2**63


class Destructors:
    """The destructor callbacks of a context's buffers, until each buffer's memory is let go."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._calls: dict[Allocation, list[Call]] = {}

    def watch(self, storage: Storage) -> list[Call]:
        allocation = storage.allocation
        if allocation not in self._calls:
            self._calls[allocation] = []
            # This may run inside the collector, so it only leaves a note.
            last = storage.loan or storage
            weakref.finalize(last, self._scheduler.defer, lambda: self._gone(allocation))
        return self._calls[allocation]

    def _gone(self, allocation: Allocation) -> None:
        scheduler = self._scheduler
        if scheduler.instruments:
            scheduler.instruments.emit("freed", allocation)
        when = scheduler.semantics.destructors_run
        if when != "at_close" or not self._calls.get(allocation):
            here = when == "inside_release" and scheduler.calls.set_off_by_user
            for call in reversed(self._calls.pop(allocation, [])):
                scheduler.calls.route(call, scheduler.calls.here if here else None)

    def queue_all(self) -> None:
        """Under the lock: the context is closing, so every buffer's time has come."""
        for allocation in sorted(self._calls, key=lambda allocation: -allocation.serial):
            calls = self._calls[allocation]
            while calls:
                self._scheduler.calls.route(calls.pop())


class Buffer:
    """Device memory, with the dtype and shape in which it is read back."""

    def __init__(
        self,
        context: Context,
        storage: Storage,
        dtype: np.dtype[Any],
        shape: tuple[int, ...],
        parent: Buffer | None = None,
    ) -> None:
        self.context = context
        self.dtype = dtype
        self.shape = shape
        self.parent = parent
        self._allocation = storage.allocation
        self._start: Place | None = Place(storage, 0)
        self._mappings: list[Mapping] = []
        if context._scheduler.instruments:
            context._destructors.watch(storage)

    def __repr__(self) -> str:
        return f"<aiocl.Buffer of {self.dtype} {self.shape}: {self._allocation}>"

    @property
    def nbytes(self) -> int:
        return self._allocation.size

    @property
    def flags(self) -> MemFlags:
        return self._allocation.flags

    @property
    def offset(self) -> int:
        """Where a sub-buffer starts in its parent, in bytes."""
        return self._allocation.offset

    @property
    def label(self) -> str | None:
        return self._allocation.label

    @property
    def map_count(self) -> int:
        return len(self._mappings)

    @property
    def _storage(self) -> Storage:
        if self._start is None or self._start.storage is None:
            raise Error(f"{self._allocation} was released", ErrorCode.INVALID_MEM_OBJECT)
        return self._start.storage

    def create_sub_buffer(
        self, offset: int, size: int, flags: int = MemFlags.NONE, *, label: str | None = None
    ) -> Buffer:
        """A buffer over `size` bytes of this one's memory. Flags left out are inherited."""
        context, parent = self.context, self._storage
        if self.parent is not None:
            raise Error("a sub-buffer cannot have sub-buffers", ErrorCode.INVALID_MEM_OBJECT)
        own = _inherit(known_flags(flags, ACCESS | HOST_ACCESS), self.flags)
        offset, size = check_range(self._allocation, offset, size)
        if not size:
            raise Error("a sub-buffer cannot be empty", ErrorCode.INVALID_BUFFER_SIZE)
        if all(offset % device.buffer_alignment for device in context.devices):
            raise Error(
                f"a sub-buffer's offset must be a multiple of"
                f" {context.devices[0].buffer_alignment} bytes, not {offset}",
                ErrorCode.MISALIGNED_SUB_BUFFER_OFFSET,
            )
        site = context._scheduler.locate()
        allocation = Allocation(
            AllocationKind.SUB_BUFFER, size, own, label, site, self._allocation, offset
        )
        storage = allocate(context, allocation, 0, parent)
        return Buffer(context, storage, *layout_of(self.dtype, self.shape, offset, size), self)

    def add_destructor_callback(self, callback: Callable[[], object]) -> None:
        """Call `callback()` once nothing uses the memory any more; the last added goes first."""
        check_callable(callback, "callback")
        scheduler = self.context._scheduler
        scheduler.check_open()
        call = Call(CallKind.DESTRUCTOR, callback, (), scheduler.locate())
        storage = self._storage
        scheduler.locked(lambda: self.context._destructors.watch(storage).append(call))

    def release(self) -> None:
        """Let go now, not when this object is collected. Pending commands keep the memory."""
        self._start = None
        self._mappings = []
        scheduler = self.context._scheduler
        if scheduler.semantics.destructors_run == "inside_release":
            scheduler.collect()


def create_buffer(
    context: Context, data: Any, dtype: DTypeLike | None, flags: int, copy: bool, label: str | None
) -> Buffer:
    bits = known_flags(flags, ACCESS | HOST_ACCESS | HOST_POINTER)
    if isinstance(data, int | np.integer | tuple):
        element, shape = shape_and_type(data, dtype)
        size, address, array = element.itemsize * math.prod(shape), 0, None
    else:
        in_place = not copy or bool(bits & MemFlags.USE_HOST_PTR)
        array = array_in_place(data) if in_place else as_array(data, dtype)
        if dtype is not None and array.dtype != dtype:
            raise invalid(f"an array of {array.dtype} cannot be used in place as {dtype}")
        bits |= MemFlags.USE_HOST_PTR if in_place else MemFlags.COPY_HOST_PTR
        if in_place and not array.flags.writeable:
            if not bits & MemFlags.READ_ONLY:
                raise Error("a read-only array needs READ_ONLY", ErrorCode.INVALID_HOST_PTR)
            if not bits & MemFlags.HOST_NO_ACCESS:
                bits |= MemFlags.HOST_READ_ONLY
        element, shape, size, address = array.dtype, array.shape, array.nbytes, address_of(array)
    owner = array if bits & MemFlags.USE_HOST_PTR else None
    return Buffer(
        context, buffer_storage(context, bits, size, address, label, owner), element, shape
    )


def create_raw_buffer(context: Context, flags: int, size: int, host: int) -> Buffer:
    """As clCreateBuffer."""
    bits = known_flags(flags, ACCESS | HOST_ACCESS | HOST_POINTER)
    return Buffer(context, buffer_storage(context, bits, size, host, None, None), BYTE, (size,))


def buffer_storage(
    context: Context, flags: MemFlags, size: int, host: int, label: str | None, owner: object
) -> Storage:
    at_most_one(flags, ACCESS)
    at_most_one(flags, HOST_ACCESS)
    at_most_one(flags, MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR)
    at_most_one(flags, MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR)
    check_size(size, max(device.max_mem_alloc_size for device in context.devices))
    if bool(host) != bool(flags & (MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR)):
        raise Error(
            "host memory must be given exactly when USE_HOST_PTR or COPY_HOST_PTR is set",
            ErrorCode.INVALID_HOST_PTR,
        )
    if host and (svm := context._find_svm(host)) is not None and not svm.allocation.freed_at:
        if host + size > svm.allocation.address + svm.allocation.size:
            raise Error(f"{size} bytes overrun {svm.allocation}", ErrorCode.INVALID_BUFFER_SIZE)
        owner = svm if flags & MemFlags.USE_HOST_PTR else None
    if not flags & ACCESS:
        flags |= MemFlags.READ_WRITE
    allocation = Allocation(AllocationKind.BUFFER, size, flags, label, context._scheduler.locate())
    storage = allocate(context, allocation, host, None)
    if owner is not None:
        storage.owner, storage.loan = owner, Loan(owner)
    return storage


def allocate(
    context: Context, allocation: Allocation, host: int, parent: Storage | None
) -> Storage:
    scheduler = context._scheduler
    scheduler.check_open()
    if scheduler.faults is not None and parent is None:
        scheduler.faults.before_allocation(allocation.size)
    try:
        handle = context._backend.allocate(allocation, host, parent)
    except MemoryError:
        raise Error(
            f"there is no memory for {allocation.size} bytes",
            ErrorCode.MEM_OBJECT_ALLOCATION_FAILURE,
        ) from None
    scheduler.emit("allocated", allocation)
    return Storage(allocation, handle, parent)


def check_size(size: int, most: int) -> None:
    if not 0 < size <= most:
        raise Error(
            f"an allocation must be 1 to {most} bytes, not {size}", ErrorCode.INVALID_BUFFER_SIZE
        )


def check_range(allocation: Allocation, offset: int, size: int | None) -> tuple[int, int]:
    """`offset` and `size` within an allocation; no size means all the rest."""
    offset = natural(offset, "offset")
    size = max(allocation.size - offset, 0) if size is None else natural(size, "size")
    if offset + size > allocation.size:
        raise invalid(f"{size} bytes at offset {offset} do not fit in {allocation}")
    return offset, size


def shape_and_type(shape: Any, dtype: DTypeLike | None) -> tuple[np.dtype[Any], tuple[int, ...]]:
    lengths = shape if isinstance(shape, tuple | list) else (shape,)
    lengths = [natural(length, "a size", ErrorCode.INVALID_BUFFER_SIZE) for length in lengths]
    try:
        element = BYTE if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError) as error:
        raise invalid(str(error)) from None
    _refuse_objects(element)
    if not element.base.isnative:
        raise invalid(f"device memory is in native byte order, which {element} is not")
    return element.base, (*lengths, *element.shape)


def layout_of(
    dtype: np.dtype[Any], shape: tuple[int, ...], offset: int, size: int
) -> tuple[np.dtype[Any], tuple[int, ...]]:
    """How to show a range of some memory: whole, as a row of its elements, or as bytes."""
    if size == dtype.itemsize * math.prod(shape):
        return dtype, shape
    if offset % dtype.itemsize or size % dtype.itemsize:
        return BYTE, (size,)
    return dtype, (size // dtype.itemsize,)


def as_array(data: Any, dtype: DTypeLike | None = None) -> Array:
    """`data` as a contiguous array, copied only if it has to be."""
    try:
        if isinstance(data, bytes | bytearray):
            return np.frombuffer(data, dtype or BYTE)
        array = np.asarray(data, dtype, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise invalid(f"cannot make an array of {type(data).__name__}: {error}") from None
    _refuse_objects(array.dtype)
    if array.dtype.kind == "U":
        raise invalid("text must be encoded before it goes to a device")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def array_in_place(data: Any) -> Array:
    """`data` as an array over the very same memory."""
    if isinstance(data, bytes | bytearray | memoryview):
        data = np.asarray(memoryview(data))
    if not isinstance(data, np.ndarray):
        raise invalid(f"expected a NumPy array, not {type(data).__name__}")
    _refuse_objects(data.dtype)
    if not (data.flags.c_contiguous and data.dtype.isnative):
        raise invalid("an array that is used in place must be C-contiguous, in native byte order")
    return data


def changes_meaning(one: np.dtype[Any], other: np.dtype[Any]) -> bool:
    """Whether numbers of one type become others when their bytes are read as the other type."""
    if not {one.kind, other.kind} <= set("biufc"):
        return False
    # A complex number is a pair of floats, and a sign does not change the bytes.
    forms = {(t.kind in "fc", t.itemsize // (2 if t.kind == "c" else 1)) for t in (one, other)}
    return len(forms) > 1


def _refuse_objects(dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise invalid("device memory holds numbers and structs of them, not Python objects")


def _inherit(own: MemFlags, parents: MemFlags) -> MemFlags:
    for group, narrowest in ((ACCESS, MemFlags.NONE), (HOST_ACCESS, MemFlags.HOST_NO_ACCESS)):
        at_most_one(own, group)
        mine, theirs = own & group, parents & group
        if not mine:
            own |= theirs
        elif theirs not in (MemFlags.NONE, MemFlags.READ_WRITE) and mine not in (theirs, narrowest):
            raise invalid(f"a sub-buffer of a {theirs.name} buffer cannot be {mine.name}")
    return own | parents & HOST_POINTER
