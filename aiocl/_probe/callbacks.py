"""Experiments on the order of event callbacks, among themselves and with other things."""

import threading
from collections.abc import Sequence

from aiocl._devices.driver import query, words
from aiocl._model import Status
from aiocl._probe.delivery import only_waits_run_callbacks
from aiocl._probe.subject import (
    MOMENT,
    PATIENCE,
    Fields,
    Subject,
    on_main_thread,
    order_name,
    soon,
    usual,
)

COMPLETE, RUNNING, SUBMITTED = Status.COMPLETE, Status.RUNNING, Status.SUBMITTED
_PROFILING = 2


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

    # In one queue the events end in a known order, but then each may wait for the last's callback.
    apart = not overtaking_callbacks(on).get("dependents_overtake_callbacks", True)

    def across_events() -> tuple[int, ...]:
        queues = [on.queue(_PROFILING) for _ in range(3)] if apart else [on.queue()] * 3
        gate, events = on.gate(), [words([0]) for _ in queues]
        for queue, event in zip(queues, events, strict=True):
            on.cl.clEnqueueMarkerWithWaitList(queue, 1, words([gate]), event)
            on.cl.clFlush(queue)
        order = _calls(on, gate, [(event[0], COMPLETE) for event in events])[0]
        if not apart:
            return order
        ask = on.cl.clGetEventProfilingInfo
        ends = [query(ask, "PROFILING_COMMAND_END", event[0], default=0) for event in events]
        return tuple(sorted(ends).index(ends[place]) for place in order)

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


def overtaking_callbacks(on: Subject) -> Fields:
    waiter_runs_them = only_waits_run_callbacks(on)
    (gate, event), queue, passed = on.gated(), on.queue(), list[bool]()
    dependent = on.launch(queue, on.slots(), after=[event])
    entered, returned = threading.Event(), threading.Event()
    on.cl.clFlush(queue)

    def slow(_: int) -> None:
        entered.set()
        both = soon(lambda: returned.is_set() and on.status(dependent) == COMPLETE, 3 * MOMENT)
        passed.extend([returned.is_set(), both or on.status(dependent) == COMPLETE])

    on.on(event, COMPLETE, slow)
    threading.Timer(0.02, on.open, [gate]).start()
    if waiter_runs_them:  # let it be another waiter
        threading.Thread(target=on.wait, args=[event], daemon=True).start()
        entered.wait(PATIENCE)
    on.wait(event)
    returned.set()
    if not soon(lambda: passed):
        return {}
    return {"waits_overtake_callbacks": passed[0], "dependents_overtake_callbacks": passed[1]}
