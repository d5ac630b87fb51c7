"""Checks the arguments of reads, writes, copies, fills and maps, and makes their operations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from aiocl._devices import address_of
from aiocl._host.arrays import (
    RawMemory,
    array_in_place,
    as_array,
    element_of,
    is_packed,
    memory_of,
    packed,
)
from aiocl._host.elements import Array, DType, byte, conflict, in_native_order, struct_mismatch
from aiocl._host.memory import Buffer, MemoryObject, check_range
from aiocl._host.open_maps import MAP_WRITES
from aiocl._host.svm import SVM, check_live, check_unbroken, element_at, live_svm_place, svm_place
from aiocl._host.tensors import is_tensor
from aiocl._model import (
    Error,
    ErrorCode,
    Fill,
    MapFlags,
    MappedRange,
    MemFlags,
    Place,
    Staging,
    Storage,
    Transfer,
    at_most_one,
    invalid,
    known_flags,
    listed,
    natural,
    np,
    span_of,
)

if TYPE_CHECKING:
    from aiocl._host.queue import Queue

Triple = tuple[int, int, int]

NO_HOST_READ = MemFlags.HOST_WRITE_ONLY | MemFlags.HOST_NO_ACCESS
NO_HOST_WRITE = MemFlags.HOST_READ_ONLY | MemFlags.HOST_NO_ACCESS
MAX_PATTERN = 128


class Rect(NamedTuple):
    """One side of a rectangular transfer. A pitch of 0 means that the region is packed."""

    origin: Sequence[int] = (0, 0, 0)
    """Bytes, rows and slices to skip."""
    row_pitch: int = 0
    slice_pitch: int = 0


class Side(NamedTuple):
    """Memory to transfer from or to, and how much of it there is."""

    place: Place
    room: int
    name: object
    """What a message calls it. None stands for an array."""
    dtype: DType | None
    """None stands for bytes with no type."""
    is_awaited: bool = False


def storage_of(queue: Queue, buffer: Buffer, forbidden: int = 0) -> Storage:
    """The memory of a buffer that `queue` may use and whose flags have none of `forbidden`."""
    if not isinstance(buffer, Buffer):
        raise Error(f"expected a Buffer, not {type(buffer).__name__}", ErrorCode.INVALID_MEM_OBJECT)
    return usable_storage(queue, buffer, forbidden)


def usable_storage(queue: Queue, memory: MemoryObject, forbidden: int = 0) -> Storage:
    """As `storage_of`, for an image too."""
    allocation = memory._allocation
    if memory.context is not queue.context:
        raise Error(f"{allocation} is of another context", ErrorCode.INVALID_CONTEXT)
    if allocation.offset % queue.device.buffer_alignment:
        raise Error(
            f"{allocation} is not aligned for {queue.device.name!r}",
            ErrorCode.MISALIGNED_SUB_BUFFER_OFFSET,
        )
    if int(allocation.flags) & int(forbidden):
        raise Error(f"{allocation} is {(allocation.flags & forbidden).name}")
    return memory._storage


def buffer_side(queue: Queue, buffer: Buffer, forbidden: int = 0) -> Side:
    storage = storage_of(queue, buffer, forbidden)
    return Side(Place(storage, 0), storage.allocation.size, storage.allocation, buffer._dtype)


def host_side(data: Any, written: bool, dtype: DType | None) -> Side:
    """Host memory that is read as, or written from, elements of `dtype`."""
    if isinstance(data, RawMemory):
        if not data.address:
            raise invalid("the host pointer is NULL")
        return Side(
            Place(None, data.address), data.nbytes, "the host memory", None, data.is_awaited
        )
    array = array_in_place(data) if written else as_array(data, byte() if dtype is None else dtype)
    if written:
        _check_writable(array)
    check_types(element := element_of(data, array), dtype)
    owner: object = array
    if not is_packed(array):
        owner = staging = Staging(array, _room_for(array))
        array, element = staging.packed, in_native_order(element)
    return Side(Place(None, address_of(array), (0, 0), owner), array.nbytes, None, element)


def _room_for(array: Array) -> Array:
    try:
        return np.zeros(array.shape, in_native_order(array.dtype))
    except MemoryError:
        message = f"there is no memory for a contiguous copy of {array.nbytes} bytes"
        raise Error(message, ErrorCode.OUT_OF_HOST_MEMORY) from None


def _check_writable(array: Array) -> None:
    if not array.flags.writeable:
        raise invalid("the array to write into is read-only")


def check_types(host: DType, device: DType | None) -> None:
    if device is None or host == device:
        return
    if conflict(host, device):
        problem = f"{host} and {device} differ"
    elif mismatch := struct_mismatch(host, device):
        problem = f"the memory's struct {mismatch}"
    elif host.names and host.names == device.names and host.itemsize != device.itemsize:
        problem = f"the memory's struct has {device.itemsize} bytes, not {host.itemsize}"
    else:
        return
    raise invalid(
        f"{problem}, and a transfer does not convert;"
        " use astype to convert, or view to keep the bytes"
    )


def svm_side(queue: Queue, data: Any, written: bool, dtype: DType | None = None) -> Side:
    """An SVM pointer, or else any host data, as for `host_side`."""
    pointer: object = data
    if isinstance(data, RawMemory):
        pointer = data.address
    elif not isinstance(data, SVM | int | np.generic):
        pointer = memory_of(data, in_place=written)
        if pointer is not None and is_tensor(data):
            data = pointer  # Another export might mean another copy.
    place = svm_place(queue.context, pointer)
    if place is None or place.storage is None:
        if isinstance(data, int | np.integer):
            live_svm_place(queue.context, data)
        return host_side(data, written, dtype)
    check_live(place.storage)
    check_unbroken(pointer)
    check_types(element_at(pointer), dtype)
    room = place.storage.allocation.size - place.offset
    if isinstance(pointer, np.ndarray):
        room = min(room, pointer.nbytes)
        if written:
            _check_writable(pointer)
    return Side(place, room, place.storage.allocation, element_at(pointer))


def linear(
    target: Side, target_offset: int, source: Side, source_offset: int, size: int | None
) -> Transfer:
    """A transfer of `size` bytes; with no size, all the rest of the source."""
    source_offset = natural(source_offset, "offset")
    size = max(source.room - source_offset, 0) if size is None else natural(size, "size")
    transfer = Transfer(
        within(target, natural(target_offset, "offset"), size),
        within(source, source_offset, size),
        (size, 1, 1),
        target.is_awaited or source.is_awaited,
    )
    refuse_overlap(transfer)
    return transfer


def rectangular(
    target: Side, target_rect: Rect, source: Side, source_rect: Rect, region: Sequence[int]
) -> Transfer:
    extent = _triple(region, "region", 1)
    if not all(extent):
        raise invalid(f"no part of a region may be 0: {extent}")
    transfer = Transfer(
        _rect_within(target, target_rect, extent),
        _rect_within(source, source_rect, extent),
        extent,
        target.is_awaited or source.is_awaited,
    )
    into, out_of = transfer.target, transfer.source
    if into.storage is out_of.storage is not None and into.pitches != out_of.pitches:
        raise invalid("a copy within one buffer must have the same pitches on both sides")
    refuse_overlap(transfer)
    return transfer


def fill(target: Side, pattern: Any, offset: int, size: int | None) -> Fill:
    """Python's numbers become elements of the target, and memory is taken as it is now."""
    if type(pattern) is bytes:
        _check_pattern_size(len(data := pattern))
    else:
        elements = as_array(pattern, byte() if target.dtype is None else target.dtype)
        check_types(element_of(pattern, elements), target.dtype)
        _check_pattern_size(elements.nbytes)
        data = packed(elements).tobytes()
    offset = natural(offset, "offset")
    size = max(target.room - offset, 0) if size is None else natural(size, "size")
    place = within(target, offset, size)
    if place.offset % len(data) or size % len(data):
        raise invalid(f"a fill's offset and size must be multiples of {len(data)}, as its pattern")
    return Fill(place, data, size)


def _check_pattern_size(size: int) -> None:
    if size.bit_count() != 1 or size > MAX_PATTERN:
        raise invalid(f"a pattern has 1, 2, 4 ... {MAX_PATTERN} bytes, not {size}")


def map_flags(flags: int) -> MapFlags:
    bits = known_flags(flags, MapFlags.READ | MAP_WRITES)
    at_most_one(bits, MapFlags.READ | MapFlags.WRITE_INVALIDATE_REGION)
    at_most_one(bits, MAP_WRITES)
    return bits


def forbidding(flags: MapFlags) -> int:
    """The flags of memory that cannot be mapped in that way."""
    return NO_HOST_READ * bool(flags & MapFlags.READ) | NO_HOST_WRITE * bool(flags & MAP_WRITES)


def mapping(queue: Queue, memory: Any, flags: int, offset: int, size: int | None) -> MappedRange:
    bits = map_flags(flags)
    if isinstance(memory, Buffer):
        storage = storage_of(queue, memory, forbidding(bits))
    else:
        storage, start = live_svm_place(queue.context, memory)
        check_unbroken(memory)
        if size is None and not isinstance(memory, SVM | int | np.integer):
            size = memory.nbytes - natural(offset, "offset")
        offset = start + natural(offset, "offset")
    allocation = storage.allocation
    offset, size = check_range(allocation, offset, size)
    if not size:
        raise invalid("cannot map 0 bytes")
    address = allocation.address and allocation.address + offset
    mapped = MappedRange(storage, offset, size, bits, address)
    if isinstance(memory, Buffer):
        refuse_second_writer(queue, memory, mapped)
    return mapped


def refuse_second_writer(queue: Queue, memory: MemoryObject, mapped: MappedRange) -> None:
    if mapped.flags & MAP_WRITES and queue._scheduler.locked(
        memory._mappings.any_writes_to, mapped
    ):
        raise Error(f"part of that range of {memory._allocation} is already mapped for writing")


def within(side: Side, offset: int, size: int) -> Place:
    if offset + size > side.room:
        name = side.name or f"the array ({side.room} bytes)"
        raise invalid(f"{size} bytes at offset {offset} do not fit in {name}")
    return side.place._replace(offset=side.place.offset + offset) if offset else side.place


def _triple(values: Sequence[int], name: str, padding: int) -> Triple:
    numbers = [natural(value, name) for value in listed(values, name)]
    if not 1 <= len(numbers) <= 3:
        raise invalid(f"{name} must have 1 to 3 parts, not {len(numbers)}")
    x, y, z, *_ = *numbers, padding, padding
    return x, y, z


def _rect_within(side: Side, rect: Rect, region: Triple) -> Place:
    if not isinstance(rect, Rect):
        raise invalid(f"expected a Rect, not {rect!r}")
    width, rows, _ = region
    row = natural(rect.row_pitch, "row_pitch") or width
    plane = natural(rect.slice_pitch, "slice_pitch") or rows * row
    if row < width:
        raise invalid(f"the row pitch, {row}, is less than the region's width, {width}")
    if plane < rows * row or plane % row:
        raise invalid(
            f"the slice pitch, {plane}, must be a multiple of the row pitch, {row},"
            f" and at least {rows * row}"
        )
    x, y, z = _triple(rect.origin, "origin", 0)
    place = within(side, x + y * row + z * plane, span_of(region, (row, plane)))
    return place._replace(pitches=(row, plane))


def _position(place: Place) -> tuple[object, int]:
    """The memory that a place is in, with every parent seen through, and the offset there."""
    if place.storage is None:
        return None, place.offset
    allocation, offset = place.storage.allocation, place.offset
    while allocation.parent is not None:
        allocation, offset = allocation.parent, offset + allocation.offset
    return allocation, offset


def refuse_overlap(transfer: Transfer) -> None:
    target, source, region, _ = transfer
    (home, to), (other_home, start) = _position(target), _position(source)
    if home is not other_home:
        return
    if not -span_of(region, target.pitches) < to - start < span_of(region, source.pitches):
        return
    if region[1:] != (1, 1):
        # Rows can interleave without touching: look at the source rows around each target row.
        theirs = _row_starts(start, region, source.pitches)
        mine = _row_starts(to, region, target.pitches)
        nearest = np.searchsorted(theirs, mine - region[0], side="right")
        inside = nearest < len(theirs)
        if not (theirs[nearest[inside]] < mine[inside] + region[0]).any():
            return
    raise Error("the source and the target of the copy overlap", ErrorCode.MEM_COPY_OVERLAP)


def _row_starts(start: int, region: Triple, pitches: tuple[int, int]) -> np.ndarray[Any, Any]:
    planes = np.arange(region[2])[:, None] * pitches[1]
    return (start + planes + np.arange(region[1]) * pitches[0]).ravel()
