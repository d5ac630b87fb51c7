"""Experiments on which thread runs callbacks, and on how a driver's own threads run them."""

import math
import time
from collections.abc import Callable, Sequence

from aiocl._devices.driver import create, words
from aiocl._model import Status
from aiocl._probe.subject import MOMENT, Fields, Subject, on_main_thread, soon

_DELAY_STEPS_A_SECOND = 200
_LONG_FILL_BYTES = 2 << 20

Actions = Sequence[Callable[..., object]]
Way = Callable[[Subject, Actions], float]
"""Makes callbacks of the actions, and sets them off together. Returns when it did that."""


def _time_before(action: Callable[[int], object], subject: int) -> float:
    now = time.monotonic()
    action(subject)
    return now


def _gated(on: Subject, actions: Actions, queue: int = 0) -> float:
    queue, gate = queue or on.queue(), on.gate()
    event = on.launch(queue, on.slots(), after=[gate])
    for action in actions:
        on.on(event, Status.COMPLETE, action)
    on.cl.clFlush(queue)
    return _time_before(on.open, gate)


def _behind_long_work(on: Subject, actions: Actions) -> float:
    queue, gate, event, size = on.queue(), on.gate(), words([0]), _LONG_FILL_BYTES
    buffer = create(on.cl.clCreateBuffer, "allocate", on.context, 0, size, None)
    on.cl.clEnqueueFillBuffer(queue, buffer, b"1", 1, 0, size, 1, words([gate]), None)
    on.cl.clEnqueueMarkerWithWaitList(queue, 0, None, event)
    for action in actions:
        on.on(event[0], Status.COMPLETE, action)
    on.cl.clFlush(queue)
    return _time_before(on.open, gate)


def _late(on: Subject, actions: Actions) -> float:
    event = on.gate()
    began = _time_before(on.open, event)
    for action in actions:
        on.on(event, Status.COMPLETE, action)
    return began


def _as_destructors(on: Subject, actions: Actions) -> float:
    buffer = on.slots()
    for action in actions:
        on.cl.clSetMemObjectDestructorCallback(buffer, on.callback("object", action), None)
    return _time_before(on.cl.clReleaseMemObject, buffer)


def _thread(on: Subject, finishes_at_once: bool) -> str:
    queue, on_main = on.queue(), list[bool]()
    _gated(on, [lambda _: on_main.append(on_main_thread())], queue)
    unprompted = not finishes_at_once and soon(lambda: on_main)
    on.cl.clFinish(queue)
    soon(lambda: on_main)
    if on_main != [True]:
        return "other"
    return "trigger" if unprompted or finishes_at_once else "waiter"


def only_waits_run_callbacks(on: Subject) -> bool:
    return _thread(on, False) == "waiter"


def callback_thread(on: Subject) -> Fields:
    """Intel's often has the thread that opens a gate run the work, if that thread then finishes."""
    if only_waits_run_callbacks(on):
        return {"callback_thread": "waiter"}
    ever = any(_thread(on, True) == "trigger" for _ in range(8))
    return {"callback_thread": "trigger" if ever else "other"}


def _comes_elsewhere(on: Subject, way: Way) -> bool:
    on_main: list[bool] = []
    way(on, [lambda *_: on_main.append(on_main_thread())])
    return soon(lambda: on_main, 2 * MOMENT) and not on_main[0]


def _delay(on: Subject, way: Way) -> float:
    times: list[float] = []
    began = way(on, [lambda *_: times.append(time.monotonic())])
    soon(lambda: times)
    return (times[0] if times else time.monotonic()) - began


def _overlap(on: Subject, way: Way, in_a_wait: bool) -> bool:
    pause, entered, together = on.gate(), list[None](), list[bool]()

    def callback(*_: object) -> None:
        entered.append(None)
        on.wait(pause) if in_a_wait else time.sleep(2 * MOMENT)
        together.append(len(entered) == 2)

    way(on, [callback, callback])
    soon(lambda: entered)
    soon(lambda: len(entered) == 2, 2 * MOMENT)
    on.open(pause)
    soon(lambda: len(together) == 2)
    return together[:1] == [True]


def callbacks_on_other_threads(on: Subject) -> Fields:
    ways: tuple[Way, ...] = (_gated, _late, _as_destructors, _behind_long_work)
    way = next((way for way in ways if _comes_elsewhere(on, way)), None)
    if way is None:
        return {}
    steps = min(_delay(on, way) for _ in range(12)) * _DELAY_STEPS_A_SECOND
    overlap = "freely" if _overlap(on, way, False) else "never"
    if overlap == "never" and _overlap(on, way, True):
        overlap = "when_waiting"
    return {
        "callback_delay": math.floor(steps) / _DELAY_STEPS_A_SECOND,
        "callbacks_overlap": overlap,
    }
