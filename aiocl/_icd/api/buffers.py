"""Buffers and the commands on them, with the calls that take an image just as well."""

from typing import Any

from aiocl._core.blocks import load_words
from aiocl._host import (
    MAX_PATTERN,
    Event,
    RawMemory,
    Rect,
    allocation_of,
    create_raw_buffer,
    is_svm_address,
    mapped_address,
    unmap_address,
)
from aiocl._icd.dispatch import Callback, Waits, implements, info_function
from aiocl._icd.memory import flatten_properties, load_bytes, load_properties, required
from aiocl._icd.objects import ContextHandle, MemHandle, Properties, QueueHandle
from aiocl._model import ErrorCode, invalid

_BUFFER, _REGION = 0x10F0, 0x1220


@implements("clCreateBuffer")
def create_buffer(
    context: ContextHandle, flags: int, size: int, host: int, properties: Properties = None
) -> MemHandle:
    return MemHandle(
        create_raw_buffer(context.context, flags, size, host), context, flags, properties
    )


@implements("clCreateBufferWithProperties")
def create_buffer_with(
    context: ContextHandle, properties: int, flags: int, size: int, host: int
) -> MemHandle:
    known = load_properties(properties, (), ErrorCode.INVALID_PROPERTY)
    return create_buffer(context, flags, size, host, known)


@implements("clCreateSubBuffer")
def create_sub_buffer(parent: MemHandle, flags: int, kind: int, region: int) -> MemHandle:
    if kind != _REGION:
        raise invalid(f"{kind:#x} is not a way to make a sub-buffer")
    offset, size = load_words(required(region, "the region"), 2)
    buffer = parent.buffer.create_sub_buffer(offset, size, flags)
    return MemHandle(buffer, parent.context, buffer.flags, parent=parent)


@implements("clSetMemObjectDestructorCallback")
def add_destructor(mem: MemHandle, callback: Callback) -> None:
    function, address = callback.required("object"), mem.address
    mem.memory.add_destructor_callback(lambda: function(address))
    mem.has_destructors = True


@implements("clEnqueueReadBuffer")
def read(
    queue: QueueHandle, mem: MemHandle, blocks: int, offset: int, size: int, host: int, waits: Waits
) -> Event:
    target = RawMemory(host, size, bool(blocks))
    return queue.queue.enqueue_read(mem.buffer, target, offset, wait_for=waits)


@implements("clEnqueueWriteBuffer")
def write(
    queue: QueueHandle, mem: MemHandle, blocks: int, offset: int, size: int, host: int, waits: Waits
) -> Event:
    source = RawMemory(host, size, bool(blocks))
    return queue.queue.enqueue_write(mem.buffer, source, offset, wait_for=waits)


@implements("clEnqueueCopyBuffer")
def copy(
    queue: QueueHandle,
    source: MemHandle,
    target: MemHandle,
    source_offset: int,
    target_offset: int,
    size: int,
    waits: Waits,
) -> Event:
    return queue.queue.enqueue_copy(
        target.buffer,
        source.buffer,
        size,
        target_offset=target_offset,
        source_offset=source_offset,
        wait_for=waits,
    )


def _rects(
    first_origin: int, second_origin: int, region: int, *pitches: int
) -> tuple[Rect, Rect, tuple[int, ...]]:
    """The two sides and the region, from the arguments that the rectangular commands share."""
    return (
        Rect(load_words(required(first_origin, "an origin"), 3), *pitches[:2]),
        Rect(load_words(required(second_origin, "an origin"), 3), *pitches[2:]),
        load_words(required(region, "the region"), 3),
    )


def _copy_rect(
    queue: QueueHandle,
    source: tuple[object, Rect],
    target: tuple[object, Rect],
    region: tuple[int, ...],
    waits: Waits,
) -> Event:
    return queue.queue.enqueue_copy_rect(
        target[0], source[0], region, target_rect=target[1], source_rect=source[1], wait_for=waits
    )


@implements("clEnqueueReadBufferRect")
def read_rect(queue: QueueHandle, mem: MemHandle, blocks: int, *rest: Any) -> Event:
    *shape, host, waits = rest
    inside, outside, region = _rects(*shape)
    target = RawMemory(host, is_awaited=bool(blocks))
    return _copy_rect(queue, (mem.buffer, inside), (target, outside), region, waits)


@implements("clEnqueueWriteBufferRect")
def write_rect(queue: QueueHandle, mem: MemHandle, blocks: int, *rest: Any) -> Event:
    *shape, host, waits = rest
    inside, outside, region = _rects(*shape)
    source = RawMemory(host, is_awaited=bool(blocks))
    return _copy_rect(queue, (source, outside), (mem.buffer, inside), region, waits)


@implements("clEnqueueCopyBufferRect")
def copy_rect(queue: QueueHandle, source: MemHandle, target: MemHandle, *rest: Any) -> Event:
    *shape, waits = rest
    out_of, into, region = _rects(*shape)
    return _copy_rect(queue, (source.buffer, out_of), (target.buffer, into), region, waits)


def load_pattern(address: int, size: int) -> bytes:
    if size > MAX_PATTERN:  # Check before reading: a wrong size could crash the program.
        raise invalid(f"a pattern has at most {MAX_PATTERN} bytes, not {size}")
    return load_bytes(required(address, "the pattern"), size)


@implements("clEnqueueFillBuffer")
def fill(
    queue: QueueHandle,
    mem: MemHandle,
    pattern: int,
    pattern_size: int,
    offset: int,
    size: int,
    waits: Waits,
) -> Event:
    data = load_pattern(pattern, pattern_size)
    return queue.queue.enqueue_fill(mem.buffer, data, offset, size, wait_for=waits)


@implements("clEnqueueMapBuffer")
def map_buffer(
    queue: QueueHandle,
    mem: MemHandle,
    blocks: int,
    flags: int,
    offset: int,
    size: int,
    waits: Waits,
) -> tuple[Event, int]:
    mapped = queue.queue.map(mem.buffer, flags, offset, size, wait_for=waits)
    return mapped.event, mapped_address(mapped)


@implements("clEnqueueUnmapMemObject")
def unmap(queue: QueueHandle, mem: MemHandle, address: int, waits: Waits) -> Event:
    return unmap_address(queue.queue, mem.memory, address, waits)


@implements("clEnqueueMigrateMemObjects")
def migrate(queue: QueueHandle, mems: list[MemHandle], flags: int, waits: Waits) -> Event:
    return queue.queue.enqueue_migrate([mem.memory for mem in mems], flags, wait_for=waits)


implements("clGetMemObjectInfo")(
    info_function(
        {
            "MEM_REFERENCE_COUNT": MemHandle.reference_count,
            "MEM_TYPE": lambda mem: mem.image.type if mem.is_image else _BUFFER,
            "MEM_FLAGS": lambda mem: mem.flags,
            "MEM_SIZE": lambda mem: allocation_of(mem.memory).size,
            "MEM_HOST_PTR": lambda mem: allocation_of(mem.memory).lent_at,
            "MEM_MAP_COUNT": lambda mem: mem.memory.map_count,
            "MEM_CONTEXT": lambda mem: mem.context.lend(),
            "MEM_ASSOCIATED_MEMOBJECT": lambda mem: mem.parent.lend() if mem.parent else 0,
            "MEM_OFFSET": lambda mem: allocation_of(mem.memory).offset,
            "MEM_PROPERTIES": lambda mem: flatten_properties(mem.properties),
            "MEM_USES_SVM_POINTER": lambda mem: is_svm_address(
                mem.memory.context, allocation_of(mem.memory).lent_at
            ),
        }
    )
)
