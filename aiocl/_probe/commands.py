"""Experiments on failure, scheduling and lifetime."""

import ctypes
import time

from aiocl._devices.driver import OUT_OF_ORDER, svm_capabilities, words
from aiocl._model import Error, MemFlags, Status
from aiocl._probe.subject import (
    SHORT_WAIT,
    SLOTS,
    Fields,
    Subject,
    becomes_true,
    on_main_thread,
    order_name,
    usual_result,
)

_CODE = -42
_SVM_POINTERS = 0x11B6
_GROUPS = 16


def failed_dependency(subject: Subject) -> Fields:
    (gate, event), given, early = subject.gated_launch(), list[int](), list[int]()
    subject.add_callback(event, Status.COMPLETE, given.append)
    subject.add_callback(event, Status.RUNNING, early.append)
    subject.open_gate(gate, _CODE)
    subject.wait(event)
    becomes_true(lambda: given)
    becomes_true(lambda: early, SHORT_WAIT)
    status = subject.status(event)
    fields: Fields = {"dependent_status": "inherited" if status == _CODE else min(status, 0)}
    if not given:
        return fields | {"dependent_callback": "never"}
    names = {0: "complete", _CODE: "inherited"} | {status: "status"}
    return fields | {
        "dependent_callback": names.get(given[0], "status"),
        "failure_fires_early_callbacks": bool(early),
    }


def spread_of_failure(subject: Subject) -> Fields:
    """This looks at what ran, because a driver may report a skipped command as COMPLETE."""
    queue, apart, gate, other_gate = (
        subject.queue(),
        subject.queue(),
        subject.gate(),
        subject.gate(),
    )
    near, far = subject.slots(), subject.slots()
    subject.launch(queue, subject.slots(), after=[gate])
    events = [subject.launch(queue, near), subject.launch(apart, far, after=[other_gate])]
    subject.cl.clFlush(queue)
    subject.cl.clFlush(apart)
    subject.open_gate(gate, _CODE)
    subject.open_gate(other_gate)
    becomes_true(lambda: all(subject.status(event) <= 0 for event in events))
    if not subject.turns(far)[0]:
        return {"failure_spreads": "context"}
    return {"failure_spreads": "wait_list" if subject.turns(near)[0] else "queue"}


def queue_after_failure(subject: Subject) -> Fields:
    def next_one_runs(queue: int) -> bool:
        slots = subject.slots()
        event = subject.launch(queue, slots)
        subject.cl.clFlush(queue)
        return (
            bool(event)
            and becomes_true(lambda: subject.status(event) <= 0)
            and bool(subject.turns(slots)[0])
        )

    queue, gate = subject.queue(), subject.gate()
    failed = subject.launch(queue, subject.slots(), after=[gate])
    subject.cl.clFlush(queue)
    subject.open_gate(gate, _CODE)
    subject.wait(failed)
    time.sleep(2 * SHORT_WAIT)  # NVIDIA is still spreading the failure when the wait returns.
    if not next_one_runs(queue):
        return {"queue_after_failure": "unusable"}
    # To leave a failure unobserved we need a kernel fault, which could crash any driver but aiocl.
    if subject.is_aiocl:
        subject.launch(queue, subject.slots(), slot=SLOTS)
        subject.cl.clFlush(queue)
        time.sleep(SHORT_WAIT)
        if not next_one_runs(queue):
            return {"queue_after_failure": "fails_until_observed"}
    return {"queue_after_failure": "usable"}


def flushing(subject: Subject) -> Fields:
    event = subject.launch(subject.queue(), subject.slots())
    return {"needs_flush": not becomes_true(lambda: subject.status(event) == Status.COMPLETE)}


def out_of_order_queues(subject: Subject) -> Fields:
    try:
        queue = subject.queue(OUT_OF_ORDER)
    except Error:
        return {"out_of_order_queues": "unsupported"}
    gate = subject.gate()
    subject.launch(queue, subject.slots(), after=[gate])
    free = subject.launch(queue, subject.slots())
    subject.cl.clFlush(queue)
    overtakes = becomes_true(lambda: subject.status(free) == Status.COMPLETE)
    subject.open_gate(gate)
    return {"out_of_order_queues": "reorder" if overtakes else "keep_order"}


def order_of_work(subject: Subject) -> Fields:
    queues = [subject.queue() for _ in range(4)]

    def commands() -> tuple[int, ...]:
        gate, slots = subject.gate(), subject.slots()
        events = [subject.launch(queue, slots, 1 + n, [gate]) for n, queue in enumerate(queues)]
        for queue in queues:
            subject.cl.clFlush(queue)
        subject.open_gate(gate)
        for event in events:
            subject.wait(event)
        return tuple(subject.turns(slots)[: len(queues)])

    def groups() -> tuple[int, ...]:
        slots = subject.slots()
        subject.wait(subject.launch(queues[0], slots, groups=_GROUPS))
        return tuple(subject.turns(slots)[:_GROUPS])

    return {
        "ready_order": order_name(usual_result(commands), "oldest", "newest"),
        "work_group_order": order_name(usual_result(groups), "ascending", "any"),
    }


def destructors(subject: Subject) -> Fields:
    buffer, on_main = subject.slots(), list[bool]()
    callback = subject.callback("object", lambda *_: on_main.append(on_main_thread()))
    subject.cl.clSetMemObjectDestructorCallback(buffer, callback, None)
    subject.cl.clReleaseMemObject(buffer)
    if on_main == [True]:
        return {"destructors_run": "inside_release"}
    return {"destructors_run": "later" if becomes_true(lambda: on_main) else "at_close"}


def shared_virtual_memory(subject: Subject) -> Fields:
    if not svm_capabilities(subject.device):
        return {"has_svm": False}
    cl, event, returned = subject.cl, words([0]), list[None]()
    pointers = words([cl.clSVMAlloc(subject.context, MemFlags.READ_WRITE, 64, 0)])
    cl.clSetKernelExecInfo(subject.kernel, _SVM_POINTERS, ctypes.sizeof(pointers), pointers)
    accepts = [
        not cl.clSetKernelExecInfo(subject.kernel, _SVM_POINTERS, 0, p) for p in (None, pointers)
    ]

    def slow_free(*_: object) -> None:
        time.sleep(2 * SHORT_WAIT)
        returned.append(None)

    callback = subject.callback("svm_free", slow_free)
    cl.clEnqueueSVMFree(subject.queue(), 1, pointers, callback, None, 0, None, event)
    subject.wait(event[0])
    return {
        "has_svm": True,
        "svm_pointers_accept_empty_null": accepts[0],
        "svm_pointers_accept_empty_pointer": accepts[1],
        "svm_free_callback": "before_completion" if returned else "after_completion",
    }
