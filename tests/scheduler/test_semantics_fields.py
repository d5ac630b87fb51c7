"""For every field of `Semantics`, a small program and what it sees under each value."""

import dataclasses
import threading

import numpy as np
import pytest
import trio
from trio.testing import MockClock, wait_all_tasks_blocked

import aiocl
from aiocl import Semantics, Status
from aiocl._host.raw import set_svm_pointer_list
from aiocl._model import LIMIT_FIELDS

UNDEFINED = "void missing(void);\nkernel void k(int x) { missing(); }"
CASES = []


def sees(field, outcomes, **base):
    """Register a probe: `outcomes` pairs each value of `field` with what the probe returns."""

    def register(probe):
        for value, expected in outcomes.items():
            changes = {**base, field: value}
            CASES.append(pytest.param(field, probe, changes, expected, id=f"{field}={value}"))
        return probe

    return register


def gated_marker(ctx):
    gate = ctx.create_user_event()
    return gate, ctx.create_queue().enqueue_marker(wait_for=[gate])


async def outcome(work):
    try:
        await work()
    except aiocl.Error as error:
        return error.code
    return 0


@sees("builds_block", {False: -3, True: 0})
async def status_after_start(ctx):
    return ctx.start_compile_program("").status


@sees("build_callback", {"later": 0, "before_return": 1}, builds_block=True)
async def calls_before_return(ctx):
    calls = []
    ctx.start_compile_program("", notify=calls.append)
    return len(calls)


@sees("failed_link_returns", {"program": (True, True), "null": (False, False)})
@sees("null_link_devices", {("gpu",): (True, True), ("gpu", "CPU"): (False, False)})
async def failed_link(ctx):
    with pytest.raises(aiocl.LinkError) as caught:
        await ctx.link_program([await ctx.compile_program(UNDEFINED)])
    return caught.value.program is not None, "missing" in caught.value.log


@sees("failed_link_callback_gets", {"program": -2, "null": None, "dead_handle": -44})
async def failed_link_callback(ctx):
    given = []
    with pytest.raises(aiocl.LinkError):
        await ctx.link_program([await ctx.compile_program(UNDEFINED)], notify=given.append)
    try:
        return given[0] and given[0].status
    except aiocl.Error as error:
        return error.code


@sees("failed_link_with_callback", {"success": 0, "error": -17}, builds_block=True)
async def failed_start_link(ctx):
    async def link():
        ctx.start_link_program([await ctx.compile_program(UNDEFINED)], notify=repr)

    return await outcome(link)


@sees("failed_build_with_callback", {"success": 0, "error": -11}, builds_block=True)
async def failed_start_build(ctx):
    async def build():
        ctx.start_build_program("oops", notify=repr)

    return await outcome(build)


@sees("callback_when_build_cannot_begin", {False: [], True: [None]})
async def refused_link(ctx):
    given = []
    assert await outcome(lambda: ctx.link_program([], notify=given.append)) == -30
    await wait_all_tasks_blocked()
    return given


@sees("callback_thread", {"other": [0, 1, 1], "trigger": [1, 1, 1], "waiter": [0, 0, 1]})
async def calls_at_each_step(ctx):
    calls, (gate, event) = [], gated_marker(ctx)
    event.add_callback(lambda *_: calls.append(1))
    gate.complete()
    return await steps(calls, event)


@sees("late_callback", {"later": [0, 1, 1], "inside_call": [1, 1, 1], "at_next_wait": [0, 0, 1]})
async def late_calls_at_each_step(ctx):
    calls, event = [], ctx.create_queue().enqueue_marker()
    event.add_callback(lambda *_: calls.append(1))
    return await steps(calls, event)


async def steps(calls, event):
    counts = [len(calls)]
    await wait_all_tasks_blocked()
    counts.append(len(calls))
    await event
    return [*counts, len(calls)]


@sees("callback_order_within_status", {"registered": "srab", "reversed": "srba"})
@sees(
    "callback_order_across_statuses", {"in_order": "srab", "registered": "arbs", "reversed": "abrs"}
)
async def order_in_one_event(ctx):
    order, (gate, event) = [], gated_marker(ctx)
    for name, on in zip("arbs", (0, 1, 0, 2), strict=True):
        event.add_callback(lambda *_, name=name: order.append(name), on)
    gate.complete()
    await wait_all_tasks_blocked()
    return "".join(order)


@sees("callback_order_across_events", {"in_order": [0, 1, 2], "reversed": [2, 1, 0]})
async def order_across_events(ctx):
    order, gate, queue = [], ctx.create_user_event(), ctx.create_queue()
    for n in range(3):
        queue.enqueue_marker(wait_for=[gate]).add_callback(lambda *_, n=n: order.append(n))
    gate.complete()
    await wait_all_tasks_blocked()
    return order


@sees("callback_status", {"registered": [1], "current": [0]})
async def status_given(ctx):
    given, (gate, event) = [], gated_marker(ctx)
    event.add_callback(lambda event, status: given.append(status), Status.RUNNING)
    gate.complete()
    await event
    return given


@sees("callbacks_overlap", {"never": "()()", "when_waiting": "(())"})
async def two_slow_callbacks(ctx):
    marks, event = [], ctx.create_queue().enqueue_marker()

    async def slow(*_):
        marks.append("(")
        await trio.sleep(1)
        marks.append(")")

    event.add_callback(slow)
    event.add_callback(slow)
    await trio.sleep(5)
    return "".join(marks)


@sees("callback_delay", {0.0: 0, 2.5: 2.5})
async def time_of_call(ctx):
    times = []
    ctx.create_queue().enqueue_marker().add_callback(lambda *_: times.append(trio.current_time()))
    await trio.sleep(5)
    return times[0]


@sees("waits_overtake_callbacks", {True: [0, 0], False: [3, 6]})
async def time_of_return(ctx):
    times = []
    for use_finish in (False, True):
        gate, event = gated_marker(ctx)
        event.add_callback(lambda *_: trio.sleep(3))
        gate.complete()
        await (event.queue.finish() if use_finish else event)
        times.append(trio.current_time())
    return times


@sees("dependents_overtake_callbacks", {True: 0, False: 3})
async def time_of_dependent(ctx):
    gate, event = gated_marker(ctx)
    event.add_callback(lambda *_: trio.sleep(3))
    gate.complete()
    await event.queue.enqueue_marker()
    return trio.current_time()


@sees("dependent_status", {-14: -14, "inherited": -42, -1: -1, 0: 0})
async def status_of_dependent(ctx):
    gate, event = gated_marker(ctx)
    gate.fail(-42)
    assert await outcome(event.wait) == event.status
    return event.status


@sees("dependent_callback", {"status": [-14], "inherited": [-42], "complete": [0], "never": []})
async def callback_of_dependent(ctx, on=Status.COMPLETE):
    given, (gate, event) = [], gated_marker(ctx)
    event.add_callback(lambda event, status: given.append(status), on)
    gate.fail(-42)
    await wait_all_tasks_blocked()
    return given


@sees("failure_fires_early_callbacks", {True: [-14], False: []})
async def early_callback_of_dependent(ctx):
    return await callback_of_dependent(ctx, Status.RUNNING)


@sees("failure_spreads", {"wait_list": [0, 3], "queue": [-14, 3], "context": [-14, -14]})
async def reach_of_a_failure(ctx):
    (gate, first), (other_gate, unrelated) = gated_marker(ctx), gated_marker(ctx)
    following = first.queue.enqueue_marker()
    gate.fail(-42)
    statuses = [following.status, unrelated.status]
    other_gate.complete()
    return statuses


@sees(
    "queue_after_failure",
    {"fails_until_observed": [-14, 0], "usable": [0, 0], "unusable": [-14, -14]},
)
async def before_and_after_observing(ctx):
    queue = ctx.create_queue()
    failed = queue.enqueue_function(lambda: 1 / 0)
    await wait_all_tasks_blocked()
    before = queue.enqueue_marker()
    assert failed.status < 0
    return [before.status, queue.enqueue_marker().status]


@sees("needs_flush", {False: [0, 0, 0], True: [3, 3, 0]})
async def status_around_a_flush(ctx):
    queue, other = ctx.create_queue(), ctx.create_queue()
    event = queue.enqueue_marker()
    statuses = [event.status]
    await other.enqueue_marker()
    statuses.append(event.status)
    queue.flush()
    return [*statuses, event.status]


@sees("out_of_order_queues", {"reorder": 0, "keep_order": 3, "unsupported": -35})
async def overtaking(ctx):
    try:
        queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
    except aiocl.Error as error:
        return error.code
    queue.enqueue_marker(wait_for=[gate])
    status = queue.enqueue_fill(ctx.create_buffer(4), 0).status
    gate.complete()
    return status


@sees("ready_order", {"oldest": 3, "newest": 1})
async def last_writer(ctx):
    queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
    cell = np.zeros(1, np.int32)
    buffer = ctx.create_buffer(cell, copy=False)
    for value in (1, 2, 3):
        queue.enqueue_fill(buffer, value, wait_for=[gate])
    gate.complete()
    await queue.finish()
    return cell[0]


@sees("destructors_run", {"later": [0, 1], "inside_release": [1, 1], "at_close": [0, 0]})
async def destructor_calls(ctx):
    calls, buffer = [], ctx.create_buffer(4)
    buffer.add_destructor_callback(lambda: calls.append(1))
    buffer.release()
    inside = len(calls)
    await trio.sleep(1)
    return [inside, len(calls)]


@sees("svm_free_callback", {"before_completion": [1], "after_completion": [0]})
async def status_while_freeing(ctx):
    statuses = []
    event = ctx.create_queue().enqueue_svm_free([], lambda _: statuses.append(event.status))
    await trio.sleep(1)
    return statuses


@sees("has_svm", {True: 0, False: -59})
async def svm_allocation(ctx):
    async def allocate():
        ctx.svm_alloc(4)

    return await outcome(allocate)


@sees("svm_pointers_accept_empty_null", {True: 0, False: -30})
async def empty_set(ctx, address=0):
    async def clear():
        kernel = (await ctx.build_program("kernel void k(void) {}")).create_kernel("k")
        set_svm_pointer_list(kernel, 0, address)

    return await outcome(clear)


@sees("svm_pointers_accept_empty_pointer", {False: -30, True: 0})
async def empty_set_with_a_pointer(ctx):
    return await empty_set(ctx, ctx.svm_alloc(8).address)


@sees("struct_pointer_versions", {None: [0, 0], ((3, 0),): [-15, 0], (): [-15, -15]})
async def struct_with_a_pointer(ctx):
    source = "typedef struct { global int *p; } S; kernel void k(S s) {}"
    return [
        await outcome(lambda standard=standard: ctx.compile_program(source, f"-cl-std={standard}"))
        for standard in ("CL2.0", "CL3.0")
    ]


@sees("opencl_c_versions", {None: (True, 0), ((1, 2), (3, 0)): (False, -66)})
async def opencl_c_2(ctx):
    listed = (2, 0) in ctx.devices[0].opencl_c_versions
    return listed, await outcome(lambda: ctx.compile_program("", "-cl-std=CL2.0"))


@sees("sub_group_size", {None: 16, 4: 4, 0: -59})
async def sub_group_size(ctx):
    kernel = (await ctx.build_program("kernel void k(void) {}")).create_kernel("k")
    try:
        return kernel.sub_group_info(64).max_size
    except aiocl.Error as error:
        return error.code


@sees("macros", {(): -15, ("cl_khr_icd", "N=2"): 0})
async def api_only_macro(ctx):
    return await outcome(lambda: ctx.compile_program("#if cl_khr_icd + N != 3\n#error\n#endif"))


def run(probe, semantics, seed=0):
    async def main():
        async with aiocl.open_context(semantics=semantics, seed=seed, workers=1) as ctx:
            return await probe(ctx)

    return trio.run(main, clock=MockClock(autojump_threshold=0))


@pytest.mark.parametrize(("field", "probe", "changes", "expected"), CASES)
def test_a_field_changes_what_a_program_sees(field, probe, changes, expected):
    assert run(probe, Semantics(**changes)) == expected


async def status_after_enqueue(ctx):
    return ctx.create_queue().enqueue_marker().status


async def turns_from_a_wait_to_its_callback(ctx):
    calls, event = [], ctx.create_queue().enqueue_marker()
    event.add_callback(lambda *_: calls.append(1))
    await event
    turns = 0
    while not calls:
        await trio.lowlevel.checkpoint()
        turns += 1
    return turns


async def order_of_builds(ctx):
    ctx._scheduler.choices.deterministic = (
        True  # so that both are finished before either is seen to be
    )
    order = []
    for name in "ab":
        ctx.start_compile_program("", notify=lambda _, name=name: order.append(name))
    await trio.sleep(1)
    return order


async def order_of_groups(ctx):
    source = "kernel void k(global int *x) { x[1 + atomic_inc(x)] = get_group_id(0); }"
    kernel, queue = (await ctx.build_program(source)).create_kernel("k"), ctx.create_queue()
    out = ctx.create_buffer(np.zeros(9, np.int32))
    queue.enqueue_kernel(kernel, 8, 1, args=[out])
    return (await queue.read(out)).tolist()


ANY = {
    "build_order": order_of_builds,
    "callback_order_within_status": order_in_one_event,
    "callback_order_across_statuses": order_in_one_event,
    "callback_order_across_events": order_across_events,
    "callback_timing": turns_from_a_wait_to_its_callback,
    "ready_order": last_writer,
    "start_timing": status_after_enqueue,
    "work_group_order": order_of_groups,
}


@pytest.mark.parametrize(("field", "probe"), ANY.items())
def test_any_leaves_it_to_the_seed(field, probe):
    def outcomes(semantics):
        return {repr(run(probe, semantics, seed)) for seed in range(8)}

    assert len(outcomes(Semantics())) == 1
    assert len(outcomes(Semantics(**{field: "any"}))) > 1


def test_threads_can_overlap_freely():
    together = threading.Barrier(2, timeout=30)
    places = []
    with aiocl.open_context(semantics=Semantics(callbacks_overlap="freely")) as ctx:
        event = ctx.create_queue().enqueue_marker()
        for _ in range(2):
            event.add_callback(lambda *_: places.append(together.wait()))
    assert sorted(places) == [0, 1]


def test_callbacks_inside_calls_cannot_exhaust_the_stack():
    calls = []
    with aiocl.open_context(semantics=Semantics(late_callback="inside_call")) as ctx:
        queue = ctx.create_queue()

        def again(*_):
            calls.append(1)
            if len(calls) < 2000:
                queue.enqueue_marker().add_callback(again)

        again()
    assert len(calls) == 2000


def test_every_field_has_a_probe():
    # The limits are not the scheduler's, and tests/lab/test_lab_limits.py has them.
    probed = {case.values[0] for case in CASES} | set(ANY) | set(LIMIT_FIELDS)
    assert probed == {field.name for field in dataclasses.fields(Semantics)}


def test_a_wrong_field_or_value_lists_the_right_ones():
    for changes, hint in [
        ({"ready_order": "random"}, "'oldest', 'newest', 'any'"),
        ({"needs_flush": "yes"}, "true or false"),
        ({"dependent_status": 5}, "negative code"),
        ({"callback_delay": -1}, "seconds"),
        ({"opencl_c_versions": ["1.2"]}, "pairs"),
        ({"macros": "N"}, "list of strings"),
        ({"needs_flash": True}, "needs_flush"),
    ]:
        with pytest.raises(aiocl.Error, match=hint):
            Semantics().replace(**changes)
    assert Semantics(opencl_c_versions=[[1, 2]]).opencl_c_versions == ((1, 2),)
