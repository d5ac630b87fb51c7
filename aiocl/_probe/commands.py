"""Experiments on failure, scheduling and lifetime."""

import ctypes
import time

from aiocl._devices.driver import OUT_OF_ORDER, words
from aiocl._model import Error, MemFlags, Status
from aiocl._probe.subject import (
    MOMENT,
    SLOTS,
    Fields,
    Subject,
    on_main_thread,
    order_name,
    soon,
    usual,
)

_CODE = -42
_SVM_POINTERS = 0x11B6
_GROUPS = 16


def failed_dependency(on: Subject) -> Fields:
    (gate, event), given, early = on.gated(), list[int](), list[int]()
    on.on(event, Status.COMPLETE, given.append)
    on.on(event, Status.RUNNING, early.append)
    on.open(gate, _CODE)
    on.wait(event)
    soon(lambda: given)
    soon(lambda: early, MOMENT)
    status = on.status(event)
    fields: Fields = {"dependent_status": "inherited" if status == _CODE else min(status, 0)}
    if not given:
        return fields | {"dependent_callback": "never"}
    names = {0: "complete", _CODE: "inherited"} | {status: "status"}
    return fields | {
        "dependent_callback": names.get(given[0], "status"),
        "failure_fires_early_callbacks": bool(early),
    }


def spread_of_failure(on: Subject) -> Fields:
    """By what ran, since a driver may give a command that never did the status 0."""
    queue, apart, gate, other_gate = on.queue(), on.queue(), on.gate(), on.gate()
    near, far = on.slots(), on.slots()
    on.launch(queue, on.slots(), after=[gate])
    events = [on.launch(queue, near), on.launch(apart, far, after=[other_gate])]
    on.cl.clFlush(queue)
    on.cl.clFlush(apart)
    on.open(gate, _CODE)
    on.open(other_gate)
    soon(lambda: all(on.status(event) <= 0 for event in events))
    if not on.turns(far)[0]:
        return {"failure_spreads": "context"}
    return {"failure_spreads": "wait_list" if on.turns(near)[0] else "queue"}


def queue_after_failure(on: Subject) -> Fields:
    def next_one_runs(queue: int) -> bool:
        slots = on.slots()
        event = on.launch(queue, slots)
        on.cl.clFlush(queue)
        return bool(event) and soon(lambda: on.status(event) <= 0) and bool(on.turns(slots)[0])

    queue, gate = on.queue(), on.gate()
    failed = on.launch(queue, on.slots(), after=[gate])
    on.cl.clFlush(queue)
    on.open(gate, _CODE)
    on.wait(failed)
    time.sleep(2 * MOMENT)  # NVIDIA is still spreading the failure when the wait returns
    if not next_one_runs(queue):
        return {"queue_after_failure": "unusable"}
    # Only a fault goes unobserved, and only aiocl takes one without harm.
    if on.is_aiocl:
        on.launch(queue, on.slots(), slot=SLOTS)
        on.cl.clFlush(queue)
        time.sleep(MOMENT)
        if not next_one_runs(queue):
            return {"queue_after_failure": "fails_until_observed"}
    return {"queue_after_failure": "usable"}


def flushing(on: Subject) -> Fields:
    event = on.launch(on.queue(), on.slots())
    return {"needs_flush": not soon(lambda: on.status(event) == Status.COMPLETE)}


def out_of_order_queues(on: Subject) -> Fields:
    try:
        queue = on.queue(OUT_OF_ORDER)
    except Error:
        return {"out_of_order_queues": "unsupported"}
    gate = on.gate()
    on.launch(queue, on.slots(), after=[gate])
    free = on.launch(queue, on.slots())
    on.cl.clFlush(queue)
    overtakes = soon(lambda: on.status(free) == Status.COMPLETE)
    on.open(gate)
    return {"out_of_order_queues": "reorder" if overtakes else "keep_order"}


def order_of_work(on: Subject) -> Fields:
    queues = [on.queue() for _ in range(4)]

    def commands() -> tuple[int, ...]:
        gate, slots = on.gate(), on.slots()
        events = [on.launch(queue, slots, 1 + n, [gate]) for n, queue in enumerate(queues)]
        for queue in queues:
            on.cl.clFlush(queue)
        on.open(gate)
        for event in events:
            on.wait(event)
        return tuple(on.turns(slots)[: len(queues)])

    def groups() -> tuple[int, ...]:
        slots = on.slots()
        on.wait(on.launch(queues[0], slots, groups=_GROUPS))
        return tuple(on.turns(slots)[:_GROUPS])

    return {
        "ready_order": order_name(usual(commands), "oldest", "newest"),
        "work_group_order": order_name(usual(groups), "ascending", "any"),
    }


def destructors(on: Subject) -> Fields:
    buffer, on_main = on.slots(), list[bool]()
    callback = on.callback("object", lambda *_: on_main.append(on_main_thread()))
    on.cl.clSetMemObjectDestructorCallback(buffer, callback, None)
    on.cl.clReleaseMemObject(buffer)
    if on_main == [True]:
        return {"destructors_run": "inside_release"}
    return {"destructors_run": "later" if soon(lambda: on_main) else "at_close"}


def shared_virtual_memory(on: Subject) -> Fields:
    if not on.ask("SVM_CAPABILITIES", 0):
        return {"has_svm": False}
    cl, event, returned = on.cl, words([0]), list[None]()
    pointers = words([cl.clSVMAlloc(on.context, MemFlags.READ_WRITE, 64, 0)])
    cl.clSetKernelExecInfo(on.kernel, _SVM_POINTERS, ctypes.sizeof(pointers), pointers)
    accepts = [not cl.clSetKernelExecInfo(on.kernel, _SVM_POINTERS, 0, p) for p in (None, pointers)]

    def slow_free(*_: object) -> None:
        time.sleep(2 * MOMENT)
        returned.append(None)

    callback = on.callback("svm_free", slow_free)
    cl.clEnqueueSVMFree(on.queue(), 1, pointers, callback, None, 0, None, event)
    on.wait(event[0])
    return {
        "has_svm": True,
        "svm_pointers_accept_empty_null": accepts[0],
        "svm_pointers_accept_empty_pointer": accepts[1],
        "svm_free_callback": "before_completion" if returned else "after_completion",
    }
