"""Turns a command's operation into the `clEnqueue*` call that carries it out."""

import ctypes
import functools
import math
from collections.abc import Sequence
from time import monotonic_ns
from typing import Any, cast

from aiocl._devices.driver import images
from aiocl._devices.driver.api import DriverObject, create, loader, query, words
from aiocl._devices.driver.artifact import BuiltProgram
from aiocl._devices.driver.info import api_version
from aiocl._devices.driver.kernel import DriverKernel
from aiocl._devices.driver.memory import Memory, buffer_of
from aiocl._devices.host_memory import address_at
from aiocl._devices.staging import pack
from aiocl._model import (
    Allocation,
    AllocationKind,
    CommandType,
    ErrorCode,
    Fill,
    FillImage,
    Free,
    ImageType,
    Launch,
    Map,
    MapFlags,
    MemFlags,
    Migrate,
    Place,
    Sampler,
    Stage,
    Staging,
    Storage,
    Transfer,
    Unmap,
    image_in,
)
from aiocl._scheduler import Command

QUICK_NS = 500_000  # An enqueue that takes longer than this is taken to have blocked.
_RECTANGULAR = (
    CommandType.READ_BUFFER_RECT,
    CommandType.WRITE_BUFFER_RECT,
    CommandType.COPY_BUFFER_RECT,
)
_OF_PIXELS = (
    *(CommandType.READ_IMAGE, CommandType.WRITE_IMAGE, CommandType.COPY_IMAGE),
    *(CommandType.COPY_IMAGE_TO_BUFFER, CommandType.COPY_BUFFER_TO_IMAGE),
)
_ON_HOST = int(MemFlags.USE_HOST_PTR | MemFlags.ALLOC_HOST_PTR)

Sizes = tuple[int, ...]
EventArguments = tuple[int, Any, Any]
"""The last three arguments of every enqueue: the wait list's length and events, the new event."""


def does_nothing(operation: object) -> bool:
    """Whether a marker can take the command's place. Older drivers refuse sizes of zero."""
    if isinstance(operation, Launch):
        return 0 in operation.global_size
    if isinstance(operation, Transfer):
        return not operation.region[0]
    if isinstance(operation, Fill):
        return not operation.size
    return operation is None or isinstance(operation, Free)


def cannot_block(operation: object, device: int) -> bool:
    """Whether this is a launch that has nothing to prepare and no memory to bring over."""
    if type(operation) is not Launch or operation.reachable:
        return False
    kernel = _kernel_of(operation)
    if not kernel.enqueues_quickly or kernel.has_seen_svm or kernel.lock.locked():
        return False
    for argument in operation.arguments:
        if type(argument) is Place and (storage := argument.storage):
            memory: Memory = storage.handle
            if memory.resident_on != device:
                return False
        elif type(argument) is Sampler and argument not in kernel.samplers:
            return False
    return True


def enqueue(command: Command, queue: int, device: int, events: EventArguments) -> int:
    """Make the call, and return the driver's code."""
    cl, operation = loader(), command.operation
    code: int
    if type(operation) is Launch and 0 not in operation.global_size:
        code = _launch(operation, queue, device, events)
    elif does_nothing(operation):
        code = cl.clEnqueueMarkerWithWaitList(queue, *events)
    elif isinstance(operation, Transfer):
        if isinstance(staging := operation.source.owner, Staging):
            pack(staging, command)
        if command.failure is not None:  # It was cancelled, perhaps with its data half packed.
            return int(cl.clEnqueueMarkerWithWaitList(queue, *events))
        code = _transfer(operation, command.type, queue, events)
    elif isinstance(operation, Fill):
        target, pattern, size = operation
        if command.type is CommandType.SVM_MEMFILL:
            where = address_at(target)
            code = cl.clEnqueueSVMMemFill(queue, where, pattern, len(pattern), size, *events)
        else:
            code = cl.clEnqueueFillBuffer(
                queue, _buffer(target), pattern, len(pattern), target.offset, size, *events
            )
    elif isinstance(operation, FillImage):
        code = images.enqueue_fill(operation, _buffer(operation.target), queue, events)
    elif isinstance(operation, Map | Unmap):
        code = _map(operation, queue, events)
    else:
        code = _migrate(operation, command.type, queue, device, events)
    return code


def _kernel_of(launch: Launch) -> DriverKernel:
    return cast(BuiltProgram, launch.artifact).kernel_objects[launch.signature.name]


def _buffer(place: Place) -> int:
    return buffer_of(place.storage)


@functools.lru_cache(256)
def _shape(offset: Sizes, sizes: Sizes, group: Sizes | None) -> tuple[object, ...]:
    return len(sizes), words(offset) if any(offset) else None, words(sizes), words(group or ())


def _launch(launch: Launch, queue: int, device: int, events: EventArguments) -> int:
    kernel, shape = _kernel_of(launch), _shape(launch.offset, launch.global_size, launch.local_size)
    with kernel.lock:
        bound, began = kernel.bind(launch), monotonic_ns()
        code: int = loader().clEnqueueNDRangeKernel(queue, bound, *shape, *events)
        kernel.enqueues_quickly = monotonic_ns() - began < QUICK_NS
    for argument in launch.arguments:
        if type(argument) is Place and (storage := argument.storage):
            memory: Memory = storage.handle
            if memory.resident_on != device and _stays_on_device(storage.allocation):
                memory.resident_on = device
    return code


def _stays_on_device(allocation: Allocation) -> bool:
    is_whole = allocation.kind is not AllocationKind.SVM and allocation.parent is None
    return is_whole and not int(allocation.flags) & _ON_HOST


def _forget_residence(storage: Storage) -> None:
    memory: Memory = storage.handle
    memory.resident_on = 0


def _transfer(
    transfer: Transfer, kind: CommandType | Stage, queue: int, events: EventArguments
) -> int:
    cl, (target, source, region, _) = loader(), transfer
    size = region[0]
    arguments: Sequence[object]
    if kind is CommandType.SVM_MEMCPY:
        function, arguments = (
            cl.clEnqueueSVMMemcpy,
            (0, address_at(target), address_at(source), size),
        )
    elif _is_within_an_array(transfer):  # NVIDIA's driver would copy the wrong layers.
        return _copy_through_spare(transfer, queue, events)
    elif kind in _OF_PIXELS:
        function, arguments = images.transfer_call(transfer, _buffer(target), _buffer(source))
    elif target.storage and source.storage:
        buffers = _buffer(source), _buffer(target)
        function, arguments = cl.clEnqueueCopyBuffer, (*buffers, source.offset, target.offset, size)
        if kind in _RECTANGULAR:
            function, arguments = _rectangle_call(transfer, _buffer(target), _buffer(source))
    else:
        reads = target.storage is None
        inside, host = (source, target) if reads else (target, source)
        function = cl.clEnqueueReadBuffer if reads else cl.clEnqueueWriteBuffer
        arguments = (_buffer(inside), 0, inside.offset, size, host.offset)
        if kind in _RECTANGULAR:
            function = cl.clEnqueueReadBufferRect if reads else cl.clEnqueueWriteBufferRect
            shape = (_origin(inside), words((0, 0, 0)), words(region))
            arguments = (_buffer(inside), 0, *shape, *inside.pitches, *host.pitches, host.offset)
    code: int = function(queue, *arguments, *events)
    is_rectangular = kind in (CommandType.COPY_BUFFER_RECT, CommandType.COPY_IMAGE)
    if code == ErrorCode.MEM_COPY_OVERLAP and is_rectangular:  # Its rows only interleave.
        return _copy_through_spare(transfer, queue, events)
    return code


def _is_within_an_array(copy: Transfer) -> bool:
    layout = image_in(copy.target) if copy.target.storage is copy.source.storage else None
    return layout is not None and layout.type is ImageType.IMAGE2D_ARRAY


def _copy_through_spare(transfer: Transfer, queue: int, events: EventArguments) -> int:
    cl, (target, source, region, _) = loader(), transfer
    context = query(cl.clGetCommandQueueInfo, "QUEUE_CONTEXT", queue)
    value = create(cl.clCreateBuffer, "allocate a copy", context, 0, math.prod(region), None)
    spare = DriverObject(value, cl.clReleaseMemObject, size=math.prod(region))
    packed, taken = Place(None, 0, (region[0], region[0] * region[1])), words([0])
    copy = images.transfer_call if image_in(source) else _rectangle_call
    function, there = copy(Transfer(packed, source, region), spare.value, _buffer(source))
    code: int = function(queue, *there, *events[:2], taken)
    if not code:
        function, back = copy(Transfer(target, packed, region), _buffer(target), spare.value)
        code = function(queue, *back, 1, taken, events[2])
        cl.clReleaseEvent(taken[0])
    return code


def _rectangle_call(copy: Transfer, target: int, source: int) -> tuple[Any, tuple[object, ...]]:
    """As `images.transfer_call`, for a copy between buffers."""
    to, out_of, region, _ = copy
    shape = _origin(out_of), _origin(to), words(region), *out_of.pitches, *to.pitches
    return loader().clEnqueueCopyBufferRect, (source, target, *shape)


def _origin(place: Place) -> Any:
    row, plane = place.pitches
    z, rest = divmod(place.offset, plane)
    y, x = divmod(rest, row)
    return words((x, y, z))


def _map(operation: Map | Unmap, queue: int, events: EventArguments) -> int:
    cl, mapping = loader(), operation.mapping
    is_svm = mapping.storage.allocation.kind is AllocationKind.SVM
    buffer = 0 if is_svm else buffer_of(mapping.storage)
    flags = mapping.flags or MapFlags.READ | MapFlags.WRITE
    _forget_residence(mapping.storage)
    code: int
    if isinstance(operation, Map) and is_svm:
        code = cl.clEnqueueSVMMap(queue, 0, flags, mapping.address, mapping.size, *events)
    elif isinstance(operation, Map) and mapping.rows is not None:
        code = images.enqueue_map(mapping, flags, buffer, queue, events)
    elif isinstance(operation, Map):
        result = ctypes.c_int32()
        address = cl.clEnqueueMapBuffer(
            queue, buffer, 0, flags, mapping.offset, mapping.size, *events, ctypes.byref(result)
        )
        mapping.address, code = address or 0, result.value
    elif not mapping.is_open_in_driver:  # The map never ran, or a cancelled unmap did.
        code = cl.clEnqueueMarkerWithWaitList(queue, *events)
    elif is_svm:
        code = cl.clEnqueueSVMUnmap(queue, mapping.address, *events)
    else:
        code = cl.clEnqueueUnmapMemObject(queue, buffer, mapping.address, *events)
    if not code:
        mapping.is_open_in_driver = isinstance(operation, Map)
    return code


def _migrate(
    operation: Migrate, kind: CommandType | Stage, queue: int, device: int, events: EventArguments
) -> int:
    cl, (ranges, flags) = loader(), operation
    if kind is CommandType.MIGRATE_MEM_OBJECTS:
        for place, _ in ranges:
            assert place.storage is not None
            _forget_residence(place.storage)
        buffers = words([_buffer(place) for place, _ in ranges])
        return int(cl.clEnqueueMigrateMemObjects(queue, len(ranges), buffers, flags, *events))
    pointers = words([address_at(place) for place, _ in ranges])
    sizes = words([size for _, size in ranges])
    code: int = ErrorCode.INVALID_OPERATION
    if api_version(device) >= (2, 1):
        code = cl.clEnqueueSVMMigrateMem(queue, len(ranges), pointers, sizes, flags, *events)
    if code == ErrorCode.INVALID_OPERATION:  # It is only a hint, which drivers may lack or refuse.
        code = cl.clEnqueueMarkerWithWaitList(queue, *events)
    return code
