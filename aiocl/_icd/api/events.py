"""Events."""

from aiocl._host import Event, UserEvent
from aiocl._icd.dispatch import Callback, implements, info_function, wait_for_events
from aiocl._icd.objects import ContextHandle, EventHandle
from aiocl._model import CommandType, Error, ErrorCode, WeakTable, invalid

TASKS: WeakTable[Event, None] = WeakTable()
"""The kernels that came through clEnqueueTask, which the runtime does not tell apart."""


@implements("clCreateUserEvent")
def create_user_event(context: ContextHandle) -> EventHandle:
    return EventHandle(context.context.create_user_event(), context, None)


@implements("clSetUserEventStatus")
def set_status(handle: EventHandle, status: int) -> None:
    if not isinstance(handle.event, UserEvent):
        raise Error("that is not a user event", ErrorCode.INVALID_EVENT)
    if status:
        handle.event.fail(status)
    else:
        handle.event.complete()


@implements("clWaitForEvents")
def wait(handles: list[EventHandle]) -> None:
    if not handles:
        raise invalid("there are no events to wait for")
    wait_for_events([handle.event for handle in handles])


@implements("clSetEventCallback")
def add_callback(handle: EventHandle, trigger: int, callback: Callback) -> None:
    function = callback.required("event")
    call = handle.held_by(lambda event, status: function(handle.address, status))
    handle.event.add_callback(call, trigger)


implements("clGetEventInfo")(
    info_function(
        {
            "EVENT_REFERENCE_COUNT": EventHandle.reference_count,
            "EVENT_CONTEXT": lambda handle: handle.context.lend(),
            "EVENT_COMMAND_QUEUE": lambda handle: handle.queue.lend() if handle.queue else 0,
            "EVENT_COMMAND_EXECUTION_STATUS": lambda handle: handle.event.status,
            "EVENT_COMMAND_TYPE": lambda handle: (
                CommandType.TASK if handle.event in TASKS else handle.event.command_type
            ),
        }
    )
)

implements("clGetEventProfilingInfo")(
    info_function(
        {
            "PROFILING_COMMAND_QUEUED": lambda handle: handle.event.profile.queued,
            "PROFILING_COMMAND_SUBMIT": lambda handle: handle.event.profile.submitted,
            "PROFILING_COMMAND_START": lambda handle: handle.event.profile.started,
            "PROFILING_COMMAND_END": lambda handle: handle.event.profile.ended,
            "PROFILING_COMMAND_COMPLETE": lambda handle: handle.event.profile.ended,
        }
    )
)
