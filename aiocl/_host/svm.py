"""Shared virtual memory: allocations whose addresses mean the same to the host and to kernels."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeAlias

from aiocl._devices import address_of, bytes_at
from aiocl._host.arrays import is_packed
from aiocl._host.elements import Array, DType, byte, reinterpreted, shape_and_type
from aiocl._host.memory import ACCESS, allocate, check_size
from aiocl._model import (
    Allocation,
    AllocationKind,
    Error,
    ErrorCode,
    MemFlags,
    Place,
    Site,
    Storage,
    SVMCapabilities,
    at_most_one,
    invalid,
    known_flags,
    natural,
    np,
)
from aiocl._scheduler import Command

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    from aiocl._host.context import Context
    from aiocl._host.maker import Maker

MAX_ALIGNMENT = 4096


class SVM:
    """One allocation. Other memory may point to it, so it lives until it is freed or closed."""

    def __init__(
        self, context: Context, storage: Storage, dtype: np.dtype[Any], shape: tuple[int, ...]
    ) -> None:
        self.context = context
        self.dtype = dtype
        self.shape = shape
        self.address = storage.allocation.address
        self.nbytes = storage.allocation.size
        self.flags = storage.allocation.flags
        self._storage = storage

    def __repr__(self) -> str:
        return f"<aiocl.SVM at {self.address:#x}: {self._storage.allocation}>"

    @property
    def array(self) -> Array:
        """A view of the memory. On a real device, coarse-grained memory must be mapped first."""
        check_live(self._storage)
        memory = bytes_at(self.address, self.nbytes, self._storage)
        return memory.view(self.dtype).reshape(self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        # NumPy 1 never passes `copy`, and its `asarray` does not take it.
        if copy is None:
            return np.asarray(self.array, dtype)
        return np.array(self.array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> object:
        """Export `array`. The consumer keeps that alive, and with it the memory."""
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    def view(self, dtype: DTypeLike) -> SVM:
        """The same allocation, with its bytes taken as elements of `dtype`."""
        return SVM(self.context, self._storage, *reinterpreted(self.dtype, self.shape, dtype))

    def free(self) -> None:
        """Free it now. A kernel that reaches it afterwards faults."""
        scheduler, site = self.context._scheduler, self.context._scheduler.locate()
        check_live(self._storage)
        scheduler.locked(mark_freed, self.context, self._storage, site)


SVMPointer: TypeAlias = "SVM | int | Array"
"""An allocation, an address inside one, or a view of part of one."""


def svm_alloc(
    maker: Maker,
    shape: Any,
    dtype: DTypeLike | None,
    flags: int,
    alignment: int,
    label: str | None,
) -> SVM:
    maker._check_open()
    context = maker.context
    bits = known_flags(flags, ACCESS | MemFlags.SVM_FINE_GRAIN_BUFFER | MemFlags.SVM_ATOMICS)
    at_most_one(bits, ACCESS)
    if bits & MemFlags.SVM_ATOMICS and not bits & MemFlags.SVM_FINE_GRAIN_BUFFER:
        raise invalid("SVM_ATOMICS needs SVM_FINE_GRAIN_BUFFER")
    needed = SVMCapabilities.COARSE_GRAIN_BUFFER
    if bits & MemFlags.SVM_FINE_GRAIN_BUFFER:
        needed = SVMCapabilities.FINE_GRAIN_BUFFER
    if bits & MemFlags.SVM_ATOMICS:
        needed |= SVMCapabilities.ATOMICS
    if not any(needed in device.svm_capabilities for device in context.devices):
        raise Error(f"no device of the context has SVM of the kind {needed.name}")
    alignment = natural(alignment, "alignment")
    if alignment.bit_count() > 1 or alignment > MAX_ALIGNMENT:
        raise invalid(f"alignment must be a power of two up to {MAX_ALIGNMENT}, not {alignment}")
    element, lengths = shape_and_type(shape, dtype)
    size = element.itemsize * math.prod(lengths)
    check_size(size, min(device.max_mem_alloc_size for device in context.devices))
    if not bits & ACCESS:
        bits |= MemFlags.READ_WRITE
    allocation = Allocation(AllocationKind.SVM, size, bits, label, context._scheduler.locate())
    storage = allocate(context, allocation, alignment, None)
    context._scheduler.locked(context._svm.add, storage)
    maker._made_svm(storage)
    return SVM(context, storage, element, lengths)


def mark_freed(context: Context, storage: Storage, site: Site, by: Command | None = None) -> None:
    """Under the lock. `by` is the command that frees it, unless the host does."""
    scheduler = context._scheduler
    if storage.allocation.freed_at is None and scheduler.closed:
        storage.allocation.freed_at = site
    elif storage.allocation.freed_at is None:
        scheduler.drop_after_unlocking(context._svm.free(storage, site))
        scheduler.observers.freed(storage.allocation, by)


def check_live(storage: Storage) -> None:
    if storage.allocation.freed_at is not None:
        raise invalid(f"{storage.allocation} is already freed")


def check_support(context: Context) -> None:
    if not any(device.svm_capabilities for device in context.devices):
        raise Error("no device of the context has SVM", ErrorCode.INVALID_OPERATION)


def svm_place(context: Context, pointer: object) -> Place | None:
    """Where `pointer` is, freed or not; None if it is not a pointer into this context's SVM."""
    if isinstance(pointer, SVM):
        if pointer.context is not context:
            raise Error(f"{pointer!r} is of another context", ErrorCode.INVALID_CONTEXT)
        return Place(pointer._storage, 0)
    if isinstance(pointer, np.ndarray):
        address = address_of(pointer)
    elif isinstance(pointer, int | np.integer):
        address = int(pointer)
    else:
        return None
    storage = context._find_svm(address)
    return None if storage is None else Place(storage, address - storage.allocation.address)


def element_at(pointer: object) -> DType:
    """The type that an SVM pointer points to. A bare address has none, and points to bytes."""
    return pointer.dtype if isinstance(pointer, SVM | np.ndarray) else byte()


def check_unbroken(pointer: object) -> None:
    """Refuse a view whose elements are not what a device would find at its address."""
    if isinstance(pointer, np.ndarray) and not is_packed(pointer):
        raise invalid(
            "a view of SVM that stands for a pointer must be C-contiguous, in native byte order"
        )


def live_svm_place(context: Context, pointer: object) -> tuple[Storage, int]:
    place = svm_place(context, pointer)
    if place is None or place.storage is None:
        raise invalid(f"{describe_pointer(pointer)} is not in an SVM allocation of this context")
    check_live(place.storage)
    return place.storage, place.offset


def whole_allocation(context: Context, pointer: object) -> Storage:
    storage, offset = live_svm_place(context, pointer)
    if offset:
        raise invalid(f"{describe_pointer(pointer)} is not the start of {storage.allocation}")
    return storage


def describe_pointer(pointer: object) -> str:
    return f"{pointer:#x}" if isinstance(pointer, int) else f"this {type(pointer).__name__}"
