"""Experiments on when, where and in what order event callbacks run."""

import math
import threading
import time
from collections.abc import Sequence

from aiocl._devices.driver.api import words
from aiocl._enums import Status
from aiocl._probe.subject import MOMENT, Fields, Subject, on_main_thread, order_name, soon, usual

COMPLETE, RUNNING, SUBMITTED = Status.COMPLETE, Status.RUNNING, Status.SUBMITTED
_DELAY_STEPS_A_SECOND = 200


def _thread(on: Subject) -> str:
    (gate, event), on_main = on.gated(), list[bool]()
    on.on(event, COMPLETE, lambda _: on_main.append(on_main_thread()))
    on.open(gate)
    if not soon(lambda: on_main):
        on.wait(event)
        soon(lambda: on_main)
        return "waiter" if on_main == [True] else "other"
    return "trigger" if on_main[0] else "other"


def callback_thread(on: Subject) -> Fields:
    fields: Fields = {"callback_thread": usual(lambda: _thread(on), 3) or "other"}
    if fields["callback_thread"] == "other":
        steps = math.floor(min(_delay(on) for _ in range(12)) * _DELAY_STEPS_A_SECOND)
        fields["callback_delay"] = steps / _DELAY_STEPS_A_SECOND
    return fields


def _delay(on: Subject) -> float:
    (gate, event), times = on.gated(), list[float]()
    on.on(event, COMPLETE, lambda _: times.append(time.monotonic()))
    began = time.monotonic()
    on.open(gate)
    soon(lambda: times)
    return (times[0] if times else time.monotonic()) - began


def late_callback(on: Subject) -> Fields:
    event, on_main = on.launch(on.queue(), on.slots()), list[bool]()
    on.wait(event)
    on.on(event, COMPLETE, lambda _: on_main.append(on_main_thread()))
    if on_main == [True]:
        return {"late_callback": "inside_call"}
    return {"late_callback": "later" if soon(lambda: on_main) else "at_next_wait"}


def _calls(
    on: Subject, gate: int, wanted: Sequence[tuple[int, int]]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Register each (event, status) and open the gate. Gives the order, and the statuses."""
    calls: list[tuple[int, int]] = []
    for place, (event, status) in enumerate(wanted):
        on.on(event, status, lambda given, place=place: calls.append((place, given)))  # type: ignore[misc]
    on.open(gate)
    on.wait(wanted[-1][0])
    soon(lambda: len(calls) == len(wanted))
    return tuple(place for place, _ in calls), tuple(given for _, given in sorted(calls))


def callback_order(on: Subject) -> Fields:
    given: set[int] = set()

    def within_status() -> tuple[int, ...]:
        gate, event = on.gated()
        return _calls(on, gate, [(event, COMPLETE)] * 4)[0]

    def across_statuses() -> tuple[int, ...]:
        gate, event = on.gated()
        order, statuses = _calls(on, gate, [(event, s) for s in (COMPLETE, SUBMITTED, RUNNING)])
        given.update(statuses)
        return order

    def across_events() -> tuple[int, ...]:
        queue, gate, events = on.queue(), on.gate(), [words([0]) for _ in range(3)]
        for event in events:
            on.cl.clEnqueueMarkerWithWaitList(queue, 1, words([gate]), event)
        on.cl.clFlush(queue)
        return _calls(on, gate, [(event[0], COMPLETE) for event in events])[0]

    names: dict[object, str] = {
        (1, 2, 0): "in_order",
        (0, 1, 2): "registered",
        (0, 2, 1): "reversed",
    }
    return {
        "callback_order_within_status": order_name(usual(within_status), "registered", "reversed"),
        "callback_order_across_statuses": names.get(usual(across_statuses), "any"),
        "callback_order_across_events": order_name(usual(across_events), "in_order", "reversed"),
        "callback_status": "current" if given == {COMPLETE} else "registered",
    }


def callbacks_overlap(on: Subject) -> Fields:
    if _thread(on) != "other":
        return {}  # the user's own thread runs them, one after another

    def overlap(in_a_wait: bool) -> bool:
        (gate, event), pause, entered, together = on.gated(), on.gate(), list[None](), list[bool]()

        def callback(_: int) -> None:
            entered.append(None)
            on.wait(pause) if in_a_wait else time.sleep(2 * MOMENT)
            together.append(len(entered) == 2)

        on.on(event, COMPLETE, callback)
        on.on(event, COMPLETE, callback)
        on.open(gate)
        soon(lambda: entered)
        soon(lambda: len(entered) == 2, 2 * MOMENT)
        on.open(pause)
        soon(lambda: len(together) == 2)
        return together[:1] == [True]

    if overlap(False):
        return {"callbacks_overlap": "freely"}
    return {"callbacks_overlap": "when_waiting" if overlap(True) else "never"}


def overtaking_callbacks(on: Subject) -> Fields:
    waiter_runs_them = _thread(on) == "waiter"
    (gate, event), queue, passed = on.gated(), on.queue(), list[bool]()
    dependent, returned = on.launch(queue, on.slots(), after=[event]), threading.Event()
    on.cl.clFlush(queue)

    def slow(_: int) -> None:
        both = soon(lambda: returned.is_set() and on.status(dependent) == COMPLETE, 3 * MOMENT)
        passed.extend([returned.is_set(), both or on.status(dependent) == COMPLETE])

    on.on(event, COMPLETE, slow)
    threading.Timer(0.02, on.open, [gate]).start()
    on.wait(event)
    returned.set()
    if not soon(lambda: passed):
        return {}
    waits = {} if waiter_runs_them else {"waits_overtake_callbacks": passed[0]}
    return waits | {"dependents_overtake_callbacks": passed[1]}
