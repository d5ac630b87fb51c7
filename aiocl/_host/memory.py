"""Buffers, what they share with images, and the allocation of memory on devices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, cast

from aiocl._devices import address_of
from aiocl._host.arrays import initial_content
from aiocl._host.elements import (
    Array,
    DType,
    as_dtype,
    byte,
    conflict,
    layout_of,
    reinterpreted,
    shape_and_type,
)
from aiocl._host.open_maps import OpenMaps
from aiocl._model import (
    Allocation,
    AllocationKind,
    Error,
    ErrorCode,
    ImageLayout,
    Loan,
    MemFlags,
    Place,
    Reference,
    Site,
    Storage,
    at_most_one,
    check_callable,
    invalid,
    known_flags,
    natural,
    np,
)
from aiocl._scheduler import Call, CallKind

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._host.context import Context
    from aiocl._host.maker import Maker

ACCESS = MemFlags.READ_WRITE | MemFlags.WRITE_ONLY | MemFlags.READ_ONLY
HOST_ACCESS = MemFlags.HOST_WRITE_ONLY | MemFlags.HOST_READ_ONLY | MemFlags.HOST_NO_ACCESS
HOST_POINTER = MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR | MemFlags.COPY_HOST_PTR


class NotAnArrayError(Error, TypeError):
    """Device memory was used as a host array. Code that probes for arrays expects a TypeError."""

    code = ErrorCode.INVALID_VALUE


class MemoryObject:
    """What buffers and images have in common: device memory, read back as `dtype` and `shape`."""

    def __init__(
        self, maker: Maker, storage: Storage, dtype: DType | None, shape: tuple[int, ...]
    ) -> None:
        self.context = context = maker.context
        self._maker = maker
        self._dtype = dtype  # The C API has only bytes. It gives None, and so needs no NumPy.
        self.shape = shape
        self._allocation = storage.allocation
        self._start: Place | None = Place(storage, 0, (0, 0), Reference())
        self._mappings = OpenMaps()
        # Python's numbers have no type of their own. They are kept until a buffer's first use.
        self._numbers: Array | None = None
        if context._scheduler.observers.hear_memory:
            context._destructors.watch(storage)
        maker._made_memory(self)

    def __repr__(self) -> str:
        return f"<aiocl.{type(self).__name__} of {self.dtype} {self.shape}: {self._allocation}>"

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        # Without this, NumPy would quietly make an array that has this object as its one element.
        name = type(self).__name__.lower()
        raise NotAnArrayError(
            f"{self._allocation} is device memory, and not an array: get its content with"
            f" `await queue.read({name})` or `queue.map({name})`"
        )

    def __dlpack__(self, **options: object) -> NoReturn:
        self.__array__()

    @property
    def dtype(self) -> DType:
        return byte() if self._dtype is None else self._dtype

    @property
    def flags(self) -> MemFlags:
        return self._allocation.flags

    @property
    def label(self) -> str | None:
        return self._allocation.label

    @property
    def map_count(self) -> int:
        return self._mappings.count

    @property
    def _storage(self) -> Storage:
        if self._start is None or self._start.storage is None:
            scope = self._maker._state
            why = f": {scope} has ended" if scope.is_closed else ""
            raise Error(f"{self._allocation} was released{why}", ErrorCode.INVALID_MEM_OBJECT)
        self._numbers = None
        return self._start.storage

    def add_destructor_callback(self, callback: Callable[[], object]) -> None:
        """Call `callback()` once nothing uses the memory any more; the last added goes first."""
        check_callable(callback, "callback")
        scheduler = self.context._scheduler
        scheduler.check_open()
        call = Call(CallKind.DESTRUCTOR, callback, (), scheduler.locate(), self._maker._state)
        storage = self._storage
        scheduler.locked(lambda: self.context._destructors.watch(storage).append(call))

    def release(self) -> None:
        """Let go now, not when this object is collected. Pending commands keep the memory."""
        self._release(None)

    def _release(self, site: Site | None) -> None:
        scheduler = self.context._scheduler
        if scheduler.observers.hear_arguments and self._start is not None:
            cast(Reference, self._start.owner).released_at = site or scheduler.locate()
            scheduler.locked(scheduler.observers.released, self._storage)
        self._start = self._numbers = None
        self._mappings = OpenMaps()
        if scheduler.semantics.destructors_run == "inside_release":
            scheduler.collect()


class Buffer(MemoryObject):
    """Device memory, with the dtype and shape in which it is read back."""

    def __init__(
        self,
        maker: Maker,
        storage: Storage,
        dtype: DType | None,
        shape: tuple[int, ...],
        parent: Buffer | None = None,
    ) -> None:
        self._element = dtype  # A kernel must agree with this, even if the host sees only bytes.
        self.parent = parent
        super().__init__(maker, storage, dtype, shape)

    @property
    def nbytes(self) -> int:
        return self._allocation.size

    @property
    def offset(self) -> int:
        """Where a sub-buffer starts in its parent, in bytes."""
        return self._allocation.offset

    def _settle_type(self, element: DType) -> None:
        """Give `_numbers` the type of the kernel parameter that is the first to get the buffer."""
        if self._numbers is not None and conflict(self.dtype, element):
            flags = self.flags & ~MemFlags.COPY_HOST_PTR
            remade = create_buffer(self._maker, self._numbers, element, flags, True, self.label)
            self._dtype = self._element = element
            self._allocation, self._start = remade._allocation, remade._start
        self._numbers = None

    def view(self, dtype: DTypeLike) -> Buffer:
        """The same memory, with its bytes taken as elements of `dtype`. Nothing is converted."""
        layout = reinterpreted(self.dtype, self.shape, dtype)
        view = Buffer(self._maker, self._storage, *layout, self.parent)
        view._mappings = self._mappings
        return view

    def create_sub_buffer(
        self, offset: int, size: int, flags: int = MemFlags.NONE, *, label: str | None = None
    ) -> Buffer:
        """A buffer over `size` bytes of this one's memory. Flags left out are inherited."""
        context, parent = self.context, self._storage
        if self.parent is not None:
            raise Error("a sub-buffer cannot have sub-buffers", ErrorCode.INVALID_MEM_OBJECT)
        own = inherited_flags(flags, self._allocation)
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
        allocation = Allocation(AllocationKind.SUB_BUFFER, size, own, label, site, offset=offset)
        storage = storage_within(context, allocation, parent)
        if self._dtype is None:
            return Buffer(self._maker, storage, None, (size,), self)
        part = Buffer(self._maker, storage, *layout_of(self._dtype, self.shape, offset, size), self)
        part._element = self._element
        return part


def create_buffer(
    maker: Maker, data: Any, dtype: DTypeLike | None, flags: int, copy: bool, label: str | None
) -> Buffer:
    maker._check_open()
    bits = known_flags(flags, ACCESS | HOST_ACCESS | HOST_POINTER)
    if isinstance(data, int | np.integer | tuple):
        element, shape = shape_and_type(data, dtype)
        size, address, array = element.itemsize * math.prod(shape), 0, None
    else:
        array, bits = content_and_flags(data, dtype, bits, copy)
        element, shape, size, address = array.dtype, array.shape, array.nbytes, address_of(array)
    owner = array if bits & MemFlags.USE_HOST_PTR else None
    storage = new_storage(maker.context, bits, size, address, label, owner)
    buffer = Buffer(maker, storage, element, shape)
    if dtype is None and isinstance(data, list) and _holds_plain_numbers(data):
        buffer._numbers = array
    return buffer


def content_and_flags(
    data: Any, dtype: DTypeLike | None, flags: MemFlags, copy: bool
) -> tuple[Array, MemFlags]:
    """The array that new memory copies or uses in place, and the flags that say which."""
    in_place = not copy or bool(flags & MemFlags.USE_HOST_PTR)
    array = initial_content(data, None if dtype is None else as_dtype(dtype), in_place)
    flags |= MemFlags.USE_HOST_PTR if in_place else MemFlags.COPY_HOST_PTR
    if in_place and not array.flags.writeable:
        if not flags & MemFlags.READ_ONLY:
            raise Error("a read-only array needs READ_ONLY", ErrorCode.INVALID_HOST_PTR)
        if not flags & MemFlags.HOST_NO_ACCESS:
            flags |= MemFlags.HOST_READ_ONLY
    return array, flags


def _holds_plain_numbers(first: object) -> bool:
    """Whether a list, however deeply nested, begins with a number that is not NumPy's."""
    while isinstance(first, list | tuple):
        first = first[0]
    return type(first) in (bool, int, float)


def new_storage(
    context: Context,
    flags: MemFlags,
    size: int,
    host: int,
    label: str | None,
    owner: object,
    image: ImageLayout | None = None,
) -> Storage:
    """The memory of a buffer or an `image`. `host` is the address that the flags use or copy."""
    at_most_one(flags, ACCESS)
    at_most_one(flags, HOST_ACCESS)
    at_most_one(flags, MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR)
    at_most_one(flags, MemFlags.USE_HOST_PTR | MemFlags.COPY_HOST_PTR)
    if image is None:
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
    kind = AllocationKind.IMAGE if image else AllocationKind.BUFFER
    allocation = Allocation(kind, size, flags, label, context._scheduler.locate(), image=image)
    if flags & MemFlags.USE_HOST_PTR:
        allocation.lent_at = host
        allocation.shift = owner.allocation.shift if isinstance(owner, Storage) else 0
    else:
        allocation.copied_from = host
    storage = allocate(context, allocation, host, None, owner)
    if owner is not None:
        storage.loan = Loan(owner)
    return storage


def storage_within(context: Context, allocation: Allocation, parent: Storage) -> Storage:
    """The memory of a sub-buffer, or of an image that is made from other memory."""
    allocation.parent = whole = parent.allocation
    allocation.lent_at = whole.lent_at and whole.lent_at + allocation.offset
    return allocate(context, allocation, 0, parent)


def allocate(
    context: Context,
    allocation: Allocation,
    host: int,
    parent: Storage | None,
    owner: object = None,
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
    storage = Storage(allocation, handle, parent or owner)
    if scheduler.observers.hear_memory:
        scheduler.locked(scheduler.observers.allocated, storage)
    return storage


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


def inherited_flags(flags: int, parent: Allocation) -> MemFlags:
    own, parents = known_flags(flags, ACCESS | HOST_ACCESS), parent.flags
    for group, narrowest in ((ACCESS, MemFlags.NONE), (HOST_ACCESS, MemFlags.HOST_NO_ACCESS)):
        at_most_one(own, group)
        mine, theirs = own & group, parents & group
        if not mine:
            own |= theirs
        elif theirs not in (MemFlags.NONE, MemFlags.READ_WRITE) and mine not in (theirs, narrowest):
            raise invalid(f"{parent} is {theirs.name}, so what shares it cannot be {mine.name}")
    return own | parents & HOST_POINTER
