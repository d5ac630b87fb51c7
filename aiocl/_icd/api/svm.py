"""Shared virtual memory."""

import ctypes
from collections.abc import Callable, Iterable

from aiocl._core.blocks import load_words
from aiocl._host import Event, RawMemory, free_address, unmap_address
from aiocl._icd.api.buffers import load_pattern
from aiocl._icd.dispatch import Callback, Waits, implements
from aiocl._icd.memory import required
from aiocl._icd.objects import ContextHandle, QueueHandle, SVMHandle
from aiocl._model import invalid


@implements("clSVMAlloc")
def allocate(context: ContextHandle, flags: int, size: int, alignment: int) -> int:
    address = context.context.svm_alloc(size, flags=flags, alignment=alignment).address
    context.svm[address] = SVMHandle(size)
    return address


@implements("clSVMFree")
def free(context: ContextHandle, address: int) -> None:
    if address:
        context.session.leave_host_memory()
        free_address(context.context, address)
        _release(context, [address])


def _release(context: ContextHandle, pointers: Iterable[int]) -> None:
    for pointer in pointers:
        if (handle := context.svm.pop(pointer, None)) is not None:
            handle.release()


@implements("clEnqueueSVMFree")
def enqueue_free(
    queue: QueueHandle, count: int, array: int, callback: Callback, waits: Waits
) -> Event:
    if bool(count) != bool(array):
        raise invalid("the list of pointers must be NULL exactly when it is empty")
    freer = _freer(queue, callback) if callback.address else None
    pointers = load_words(array, count)
    event = queue.queue.enqueue_svm_free(pointers, freer, wait_for=waits)
    if freer is None:  # Otherwise it is up to that function to call clSVMFree.
        _release(queue.context, pointers)
    return event


def _freer(queue: QueueHandle, callback: Callback) -> Callable[[list[int]], None]:
    function = callback.required("svm_free")

    def call(pointers: list[int]) -> None:
        function(queue.address, len(pointers), (ctypes.c_void_p * len(pointers))(*pointers))

    return queue.held_by(call)


@implements("clEnqueueSVMMemcpy")
def copy(
    queue: QueueHandle, blocks: int, target: int, source: int, size: int, waits: Waits
) -> Event:
    into, out_of = (RawMemory(side, is_awaited=bool(blocks)) for side in (target, source))
    return queue.queue.enqueue_svm_copy(into, out_of, size, wait_for=waits)


@implements("clEnqueueSVMMemFill")
def fill(
    queue: QueueHandle, target: int, pattern: int, pattern_size: int, size: int, waits: Waits
) -> Event:
    data = load_pattern(pattern, pattern_size)
    return queue.queue.enqueue_svm_fill(RawMemory(target), data, size, wait_for=waits)


@implements("clEnqueueSVMMap")
def map_range(
    queue: QueueHandle, blocks: int, flags: int, address: int, size: int, waits: Waits
) -> Event:
    return queue.queue.map(address, flags, 0, size, wait_for=waits).event


@implements("clEnqueueSVMUnmap")
def unmap(queue: QueueHandle, address: int, waits: Waits) -> Event:
    return unmap_address(queue.queue, None, address, waits)


@implements("clEnqueueSVMMigrateMem")
def migrate(
    queue: QueueHandle, count: int, array: int, sizes: int, flags: int, waits: Waits
) -> Event:
    pointers = load_words(required(array, "the list of pointers"), count)
    known = load_words(sizes, count) if sizes else None
    return queue.queue.enqueue_svm_migrate(pointers, flags, sizes=known, wait_for=waits)
