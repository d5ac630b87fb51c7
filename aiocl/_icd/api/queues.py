"""Command queues, and the commands that only order others."""

from collections.abc import Sequence

from aiocl._host import Event
from aiocl._icd.api.devices import OUT_OF_ORDER, PROFILING
from aiocl._icd.dispatch import implements, info_function
from aiocl._icd.interrupts import wait_interruptibly
from aiocl._icd.memory import flatten_properties, load_properties, required, store_words
from aiocl._icd.objects import (
    ContextHandle,
    DeviceHandle,
    EventHandle,
    Properties,
    QueueHandle,
    addresses_of,
)
from aiocl._model import CommandError, Error, ErrorCode, invalid

_PROPERTIES, _SIZE = 0x1093, 0x1094
_ON_DEVICE, _ON_DEVICE_DEFAULT = 4, 8


@implements("clCreateCommandQueue")
def create_queue(
    context: ContextHandle, device: DeviceHandle, bits: int, properties: Properties = None
) -> QueueHandle:
    if bits & _ON_DEVICE and bits & OUT_OF_ORDER and bits < 2 * _ON_DEVICE_DEFAULT:
        raise Error("there are no on-device queues", ErrorCode.INVALID_QUEUE_PROPERTIES)
    if bits & ~(OUT_OF_ORDER | PROFILING):
        raise invalid(f"{bits:#x} is not a valid set of queue properties")
    if properties and _SIZE in properties:
        raise invalid("only an on-device queue has a size")
    queue = context.context.create_queue(
        device.device, out_of_order=bool(bits & OUT_OF_ORDER), profiling=bool(bits & PROFILING)
    )
    return QueueHandle(queue, context, properties)


@implements("clCreateCommandQueueWithProperties")
def create_queue_with(context: ContextHandle, device: DeviceHandle, address: int) -> QueueHandle:
    properties = load_properties(address, (_PROPERTIES, _SIZE), ErrorCode.INVALID_VALUE)
    return create_queue(context, device, (properties or {}).get(_PROPERTIES, 0), properties)


@implements("clFlush")
def flush(queue: QueueHandle) -> None:
    queue.queue.flush()


@implements("clFinish")
def finish(queue: QueueHandle) -> None:
    try:
        wait_interruptibly(queue.queue.context, queue.queue.finish)
    except CommandError as error:
        raise Error(str(error), ErrorCode.OUT_OF_RESOURCES) from None


@implements("clEnqueueMarkerWithWaitList")
def enqueue_marker(queue: QueueHandle, waits: Sequence[Event] | None) -> Event:
    return queue.queue.enqueue_marker(wait_for=waits)


@implements("clEnqueueBarrierWithWaitList")
def enqueue_barrier(queue: QueueHandle, waits: Sequence[Event] | None) -> Event:
    return queue.queue.enqueue_barrier(wait_for=waits)


@implements("clEnqueueMarker")
def enqueue_plain_marker(queue: QueueHandle, target: int) -> None:
    required(target, "event")
    store_words(target, [EventHandle(queue.queue.enqueue_marker(), queue.context, queue).address])


@implements("clEnqueueBarrier")
def enqueue_plain_barrier(queue: QueueHandle) -> None:
    queue.queue.enqueue_barrier()


@implements("clEnqueueWaitForEvents")
def enqueue_wait(queue: QueueHandle, events: list[EventHandle]) -> None:
    if not events:
        raise invalid("there are no events to wait for")
    queue.queue.enqueue_barrier(wait_for=[handle.event for handle in events])


def _size(queue: QueueHandle) -> int:
    raise Error("only an on-device queue has a size", ErrorCode.INVALID_COMMAND_QUEUE)


implements("clGetCommandQueueInfo")(
    info_function(
        {
            "QUEUE_REFERENCE_COUNT": QueueHandle.reference_count,
            "QUEUE_CONTEXT": lambda handle: handle.context.lend(),
            "QUEUE_DEVICE": lambda handle: addresses_of([handle.queue.device])[0],
            "QUEUE_PROPERTIES": lambda handle: (
                OUT_OF_ORDER * handle.queue.out_of_order | PROFILING * handle.queue.profiling
            ),
            "QUEUE_PROPERTIES_ARRAY": lambda handle: flatten_properties(handle.properties),
            "QUEUE_DEVICE_DEFAULT": lambda handle: 0,
            "QUEUE_SIZE": _size,
        }
    )
)
