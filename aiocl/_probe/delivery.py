"""Experiments on which thread runs callbacks, and on how a driver's own threads run them."""

import math
import time
from collections.abc import Callable, Sequence

from aiocl._devices.driver import create, words
from aiocl._model import Status
from aiocl._probe.subject import SHORT_WAIT, Fields, Subject, becomes_true, on_main_thread

_DELAY_STEPS_A_SECOND = 200
# A busy machine only ever adds to a delay, so the shortest of many samples is the driver's own.
_DELAY_SAMPLES = 36
_LONG_FILL_BYTES = 2 << 20

Actions = Sequence[Callable[..., object]]
Trigger = Callable[[Subject, Actions], float]
"""Adds the actions as callbacks, sets them all off, and returns the time at which it did."""


def _time_before(action: Callable[[int], object], handle: int) -> float:
    now = time.monotonic()
    action(handle)
    return now


def _gated(subject: Subject, actions: Actions, queue: int = 0) -> float:
    queue, gate = queue or subject.queue(), subject.gate()
    event = subject.launch(queue, subject.slots(), after=[gate])
    for action in actions:
        subject.add_callback(event, Status.COMPLETE, action)
    subject.cl.clFlush(queue)
    return _time_before(subject.open_gate, gate)


def _behind_long_work(subject: Subject, actions: Actions) -> float:
    queue, gate, event, size = subject.queue(), subject.gate(), words([0]), _LONG_FILL_BYTES
    buffer = create(subject.cl.clCreateBuffer, "allocate", subject.context, 0, size, None)
    subject.cl.clEnqueueFillBuffer(queue, buffer, b"1", 1, 0, size, 1, words([gate]), None)
    subject.cl.clEnqueueMarkerWithWaitList(queue, 0, None, event)
    for action in actions:
        subject.add_callback(event[0], Status.COMPLETE, action)
    subject.cl.clFlush(queue)
    return _time_before(subject.open_gate, gate)


def _late(subject: Subject, actions: Actions) -> float:
    event = subject.gate()
    began = _time_before(subject.open_gate, event)
    for action in actions:
        subject.add_callback(event, Status.COMPLETE, action)
    return began


def _as_destructors(subject: Subject, actions: Actions) -> float:
    buffer = subject.slots()
    for action in actions:
        subject.cl.clSetMemObjectDestructorCallback(
            buffer, subject.callback("object", action), None
        )
    return _time_before(subject.cl.clReleaseMemObject, buffer)


def _thread(subject: Subject, finishes_at_once: bool) -> str:
    queue, on_main = subject.queue(), list[bool]()
    _gated(subject, [lambda _: on_main.append(on_main_thread())], queue)
    unprompted = not finishes_at_once and becomes_true(lambda: on_main)
    subject.cl.clFinish(queue)
    becomes_true(lambda: on_main)
    if on_main != [True]:
        return "other"
    return "trigger" if unprompted or finishes_at_once else "waiter"


def only_waits_run_callbacks(subject: Subject) -> bool:
    return _thread(subject, False) == "waiter"


def callback_thread(subject: Subject) -> Fields:
    if only_waits_run_callbacks(subject):
        return {"callback_thread": "waiter"}
    # Intel's driver often, but not always, runs the work on the thread that opened the gate, if
    # that thread calls clFinish next.
    ever = any(_thread(subject, True) == "trigger" for _ in range(8))
    return {"callback_thread": "trigger" if ever else "other"}


def _comes_elsewhere(subject: Subject, trigger: Trigger) -> bool:
    on_main: list[bool] = []
    trigger(subject, [lambda *_: on_main.append(on_main_thread())])
    return becomes_true(lambda: on_main, 2 * SHORT_WAIT) and not on_main[0]


def _delay(subject: Subject, trigger: Trigger) -> float:
    times: list[float] = []
    began = trigger(subject, [lambda *_: times.append(time.monotonic())])
    becomes_true(lambda: times)
    return (times[0] if times else time.monotonic()) - began


def _overlap(subject: Subject, trigger: Trigger, in_a_wait: bool) -> bool:
    pause, entered, together = subject.gate(), list[None](), list[bool]()

    def callback(*_: object) -> None:
        entered.append(None)
        subject.wait(pause) if in_a_wait else time.sleep(2 * SHORT_WAIT)
        together.append(len(entered) == 2)

    trigger(subject, [callback, callback])
    becomes_true(lambda: entered)
    becomes_true(lambda: len(entered) == 2, 2 * SHORT_WAIT)
    subject.open_gate(pause)
    becomes_true(lambda: len(together) == 2)
    return together[:1] == [True]


def callbacks_on_other_threads(subject: Subject) -> Fields:
    triggers: tuple[Trigger, ...] = (_gated, _late, _as_destructors, _behind_long_work)
    trigger = next((trigger for trigger in triggers if _comes_elsewhere(subject, trigger)), None)
    if trigger is None:
        return {}
    steps = min(_delay(subject, trigger) for _ in range(_DELAY_SAMPLES)) * _DELAY_STEPS_A_SECOND
    overlap = "freely" if _overlap(subject, trigger, False) else "never"
    if overlap == "never" and _overlap(subject, trigger, True):
        overlap = "when_waiting"
    return {
        "callback_delay": math.floor(steps) / _DELAY_STEPS_A_SECOND,
        "callbacks_overlap": overlap,
    }
