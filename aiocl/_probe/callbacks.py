"""Experiments on the order of event callbacks, among themselves and with other things."""

import threading
from collections.abc import Sequence

from aiocl._devices.driver import query, words
from aiocl._model import Status
from aiocl._probe.delivery import only_waits_run_callbacks
from aiocl._probe.subject import (
    LONG_WAIT,
    SHORT_WAIT,
    Fields,
    Subject,
    becomes_true,
    on_main_thread,
    order_name,
    usual_result,
)

COMPLETE, RUNNING, SUBMITTED = Status.COMPLETE, Status.RUNNING, Status.SUBMITTED
_PROFILING = 2


def late_callback(subject: Subject) -> Fields:
    event, on_main = subject.launch(subject.queue(), subject.slots()), list[bool]()
    subject.wait(event)
    subject.add_callback(event, COMPLETE, lambda _: on_main.append(on_main_thread()))
    if on_main == [True]:
        return {"late_callback": "inside_call"}
    return {"late_callback": "later" if becomes_true(lambda: on_main) else "at_next_wait"}


def _calls(
    subject: Subject, gate: int, wanted: Sequence[tuple[int, int]]
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Add a callback for each (event, status), open the gate, and return order and statuses."""
    calls: list[tuple[int, int]] = []
    for place, (event, status) in enumerate(wanted):
        subject.add_callback(event, status, lambda given, place=place: calls.append((place, given)))  # type: ignore[misc]
    subject.open_gate(gate)
    subject.wait(wanted[-1][0])
    becomes_true(lambda: len(calls) == len(wanted))
    return tuple(place for place, _ in calls), tuple(given for _, given in sorted(calls))


def callback_order(subject: Subject) -> Fields:
    given: set[int] = set()

    def within_status() -> tuple[int, ...]:
        gate, event = subject.gated_launch()
        return _calls(subject, gate, [(event, COMPLETE)] * 4)[0]

    def across_statuses() -> tuple[int, ...]:
        gate, event = subject.gated_launch()
        order, statuses = _calls(
            subject, gate, [(event, s) for s in (COMPLETE, SUBMITTED, RUNNING)]
        )
        given.update(statuses)
        return order

    # In one queue, events end in a known order. But if a command waits for the callbacks of the one
    # before, that forces the callbacks' order too. Then use a queue for each, and their end times.
    apart = not overtaking_callbacks(subject).get("dependents_overtake_callbacks", True)

    def across_events() -> tuple[int, ...]:
        queues = [subject.queue(_PROFILING) for _ in range(3)] if apart else [subject.queue()] * 3
        gate, events = subject.gate(), [words([0]) for _ in queues]
        for queue, event in zip(queues, events, strict=True):
            subject.cl.clEnqueueMarkerWithWaitList(queue, 1, words([gate]), event)
            subject.cl.clFlush(queue)
        order = _calls(subject, gate, [(event[0], COMPLETE) for event in events])[0]
        if not apart:
            return order
        ask = subject.cl.clGetEventProfilingInfo
        ends = [query(ask, "PROFILING_COMMAND_END", event[0], default=0) for event in events]
        return tuple(sorted(ends).index(ends[place]) for place in order)

    names: dict[object, str] = {
        (1, 2, 0): "in_order",
        (0, 1, 2): "registered",
        (0, 2, 1): "reversed",
    }
    return {
        "callback_order_within_status": order_name(
            usual_result(within_status), "registered", "reversed"
        ),
        "callback_order_across_statuses": names.get(usual_result(across_statuses), "any"),
        "callback_order_across_events": order_name(
            usual_result(across_events), "in_order", "reversed"
        ),
        "callback_status": "current" if given == {COMPLETE} else "registered",
    }


def overtaking_callbacks(subject: Subject) -> Fields:
    waiter_runs_them = only_waits_run_callbacks(subject)
    (gate, event), queue, passed = subject.gated_launch(), subject.queue(), list[bool]()
    dependent = subject.launch(queue, subject.slots(), after=[event])
    entered, returned = threading.Event(), threading.Event()
    subject.cl.clFlush(queue)

    def slow(_: int) -> None:
        entered.set()
        both = becomes_true(
            lambda: returned.is_set() and subject.status(dependent) == COMPLETE, 3 * SHORT_WAIT
        )
        passed.extend([returned.is_set(), both or subject.status(dependent) == COMPLETE])

    subject.add_callback(event, COMPLETE, slow)
    threading.Timer(0.02, subject.open_gate, [gate]).start()
    if waiter_runs_them:  # Another thread has to run the callback, or our wait could not pass it.
        threading.Thread(target=subject.wait, args=[event], daemon=True).start()
        entered.wait(LONG_WAIT)
    subject.wait(event)
    returned.set()
    if not becomes_true(lambda: passed):
        return {}
    return {"waits_overtake_callbacks": passed[0], "dependents_overtake_callbacks": passed[1]}
