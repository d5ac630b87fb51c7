import threading
import time

import numpy as np
import pytest
import trio

import aiocl
from aiocl import ErrorCode
from aiocl._devices.driver.api import loader
from aiocl._devices.driver.submission import Submission

SOURCE = """
kernel void add(global int *x, int n) { x[0] += n; }
kernel void spin(global int *x, int rounds) {
    int s = x[1];
    for (int i = 0; i < rounds; i++) s = s * 31 + (i ^ s >> 3);
    x[1] = s;
}
kernel void through(global ulong *table) { *(global int *)table[0] += 1; }
"""
LONG = 100_000_000  # some tenths of a second


@pytest.fixture(params=["as it is", "as NVIDIA's"])
async def ctx(request, real_device, monkeypatch):
    """The second has any driver's events polled and waited for, and its quick launches inline."""
    if request.param != "as it is":
        monkeypatch.setattr(real_device.driver, "is_nvidia", True)
    async with aiocl.open_context(real_device) as context:
        yield context


@pytest.fixture
async def program(ctx):
    return await ctx.build_program(SOURCE)


@pytest.fixture
async def add(program):
    return program.create_kernel("add")


@pytest.fixture
async def cell(ctx):
    return ctx.create_buffer(np.zeros(2, np.int32))


@pytest.fixture
def held_feeder(monkeypatch):
    """Makes a fill wait inside the driver's call, as a large transfer does on NVIDIA."""
    go, real = threading.Event(), loader().clEnqueueFillBuffer
    monkeypatch.setattr(loader(), "clEnqueueFillBuffer", lambda *a: go.wait(60) and real(*a))
    yield go
    go.set()


@pytest.mark.parametrize("out_of_order", [False, True])
async def test_a_chain_across_queues_runs_with_no_turn_of_the_loop(ctx, add, cell, out_of_order):
    queues = [ctx.create_queue(out_of_order=out_of_order) for _ in range(2)]
    gate, out = ctx.create_user_event(), np.zeros(2, np.int32)
    last, threads = gate, threading.active_count()
    for step in range(200):
        last = queues[step % 2].enqueue_kernel(add, 1, args=[cell, 1], wait_for=[last])
    queues[0].enqueue_read(cell, out, wait_for=[last])
    gate.complete()
    deadline = time.monotonic() + 60
    while ctx._scheduler.graph.ready:  # one call starts commands for 2 ms at most
        ctx._scheduler.locked(lambda: None)
    while not out[0] and time.monotonic() < deadline:
        time.sleep(0.001)
    assert out[0] == 200
    assert threading.active_count() <= threads + 5


async def test_launches_that_are_awaited_given_up_on_or_left_alone_all_end(ctx, add, cell):
    queue, ended = ctx.create_queue(), trio.Semaphore(0)
    for step in range(60):
        event = queue.enqueue_kernel(add, 1, args=[cell, 1])
        event.add_callback(lambda *_: ended.release())
        with trio.move_on_after([60, 0, 60][step % 3]):
            await (event if step % 3 < 2 else trio.lowlevel.checkpoint())
        await ended.acquire()
        assert event.profile.queued <= event.profile.started <= event.profile.ended
    assert (await queue.read(cell))[0] == 60


async def test_a_call_that_blocks_holds_up_only_its_own_queue(ctx, add, cell, held_feeder):
    blocked = ctx.create_queue().enqueue_fill(ctx.create_buffer(8), 1)
    await ctx.create_queue().enqueue_kernel(add, 1, args=[cell, 1])
    assert blocked.status > 0
    held_feeder.set()
    await blocked


async def test_nothing_behind_a_failed_gate_runs(ctx, add, cell):
    queue, gate, seen = ctx.create_queue(), ctx.create_user_event(), []
    first = queue.enqueue_kernel(add, 1, args=[cell, 1], wait_for=[gate])
    second = queue.enqueue_kernel(add, 1, args=[cell, 10])
    first.add_callback(lambda _, status: seen.append(status))
    gate.fail(-42)
    with pytest.raises(aiocl.DependencyError):
        await second
    queue.enqueue_kernel(add, 1, args=[cell, 100])
    assert (await queue.read(cell))[0] == 100
    assert seen == [ErrorCode.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST]


async def test_nothing_behind_a_refused_command_runs(ctx, add, cell, held_feeder, monkeypatch):
    queue, other = ctx.create_queue(), ctx.create_queue()
    monkeypatch.setattr(loader(), "clEnqueueCopyBuffer", lambda *_: ErrorCode.OUT_OF_RESOURCES)
    queue.enqueue_fill(ctx.create_buffer(8), 1)
    refused = queue.enqueue_copy(ctx.create_buffer(8), cell)
    behind = [
        queue.enqueue_kernel(add, 1, args=[cell, 1]),
        other.enqueue_kernel(add, 1, args=[cell, 10], wait_for=[refused]),
        other.enqueue_kernel(add, 1, args=[cell, 100]),
    ]
    held_feeder.set()
    with pytest.raises(aiocl.CommandError, match="refused it with CL_OUT_OF_RESOURCES"):
        await refused
    for event in behind:
        with pytest.raises(aiocl.DependencyError):
            await event
    assert (await queue.read(cell))[0] == 0


async def test_a_failure_is_found_when_the_driver_never_calls_back(ctx, add, cell, monkeypatch):
    await ctx.create_queue().read(cell)
    monkeypatch.setattr(loader(), "clSetEventCallback", lambda *_: 0)
    monkeypatch.setattr(loader(), "clWaitForEvents", lambda *_: -14)
    status = Submission.status
    monkeypatch.setattr(Submission, "status", lambda *a: status(*a) or -9999)
    with pytest.raises(aiocl.CommandError, match="code -9999") as caught:
        await ctx.create_queue().enqueue_kernel(add, 1, args=[cell, 1])
    assert caught.value.code == -9999


async def test_a_lost_device_fails_what_is_stuck_in_it(ctx, cell, held_feeder, monkeypatch):
    stuck = ctx.create_queue().enqueue_fill(cell, 1)
    monkeypatch.setattr(ctx._backend.context, "is_lost", lambda device: True)
    with pytest.raises(aiocl.CommandError, match="is gone") as caught:
        await stuck
    assert caught.value.code is ErrorCode.DEVICE_NOT_AVAILABLE
    with pytest.raises(aiocl.BuildError, match="not available"):
        await ctx.build_program(SOURCE)


async def test_a_server_that_stops_answering_counts_as_lost(real_device, held_feeder, monkeypatch):
    monkeypatch.setattr(real_device.driver, "may_be_remote", True)
    monkeypatch.setattr("aiocl._devices.driver.heartbeat.SILENCE_SECONDS", 0.1)
    make = loader().clCreateCommandQueue
    async with aiocl.open_context(real_device) as ctx:
        monkeypatch.setattr(
            loader(), "clCreateCommandQueue", lambda *a: held_feeder.wait(60) and make(*a)
        )
        with pytest.raises(aiocl.CommandError, match="stopped answering"):
            await ctx.create_queue().enqueue_fill(ctx.create_buffer(8), 1)


async def test_cancel_works_until_a_dependent_is_handed_over(ctx, add, cell, held_feeder):
    queue = ctx.create_queue()
    queue.enqueue_fill(ctx.create_buffer(8), 1)
    first, last = (queue.enqueue_kernel(add, 1, args=[cell, n]) for n in (1, 10))
    assert (first.cancel(), last.cancel()) == (False, True)
    queue.enqueue_kernel(add, 1, args=[cell, 100])
    held_feeder.set()
    assert (await queue.read(cell))[0] == 101


async def test_a_timeout_leaves_the_kernel_running_and_times_are_the_devices(ctx, program, cell):
    queue, spin = ctx.create_queue(), program.create_kernel("spin")
    before = time.monotonic_ns()
    long, short = (queue.enqueue_kernel(spin, 1, args=[cell, n]) for n in (LONG, 1))
    with trio.move_on_after(0.01) as scope:
        await long
    assert scope.cancelled_caught
    await short
    times = [before, *long.profile, short.profile.started, short.profile.ended, time.monotonic_ns()]
    assert times == sorted(times)
    assert long.profile.duration > 10 * short.profile.duration


async def test_the_set_of_svm_pointers_can_be_set_cleared_and_set_again(ctx, program):
    if not ctx.devices[0].svm_capabilities:
        pytest.skip("the device has no SVM")
    queue, through = ctx.create_queue(), program.create_kernel("through")
    table, out = ctx.svm_alloc(2, np.uint64), np.zeros(2, np.uint64)
    target = ctx.svm_alloc(1, np.int32)
    queue.enqueue_svm_fill(target, 0)
    for pointers, address in [([target], target), ([], table), ([target], target)]:
        own = address is table
        queue.enqueue_svm_copy(table, np.array([address.address + 8 * own, 0], np.uint64))
        through.set_svm_pointers(pointers)
        queue.enqueue_kernel(through, 1, args=[table])
        if own:
            await queue.enqueue_svm_copy(out, table)
    async with queue.map(target) as view:
        assert (view[0], out[1]) == (2, 1)


async def test_a_parameter_takes_svm_and_buffers_in_turn(ctx, add, cell):
    if not ctx.devices[0].svm_capabilities:
        pytest.skip("the device has no SVM")
    queue, shared = ctx.create_queue(), ctx.svm_alloc(1, np.int32)
    queue.enqueue_svm_fill(shared, 0)
    for digit, memory in enumerate([cell, shared, cell, cell, shared]):
        await queue.enqueue_kernel(add, 1, args=[memory, 10**digit])
    async with queue.map(shared) as view:
        assert (view[0], (await queue.read(cell))[0]) == (10010, 1101)


async def test_a_trace_and_hazards_by_whole_arguments(real_device, tmp_path):
    source = "kernel void copy(global int *to, global const int *from) { to[0] = from[0]; }"

    async def copies(shared_target):
        async with aiocl.open_context(real_device, trace=True, check=True) as ctx:
            copy = (await ctx.build_program(source)).create_kernel("copy")
            a, b, c = (ctx.create_buffer(np.zeros(1, np.int32)) for _ in range(3))
            queue = ctx.create_queue(out_of_order=True)
            first = queue.enqueue_kernel(copy, 1, args=[b, a])
            second = queue.enqueue_kernel(copy, 1, args=[b if shared_target else c, a])
            last = queue.enqueue_marker()
        assert ctx.trace.happens_before(first, last)
        assert not ctx.trace.happens_before(first, second)
        ctx.trace.save(tmp_path / "run.html")

    await copies(False)
    with pytest.raises(aiocl.CheckError) as caught:
        await copies(True)
    assert [finding.kind for finding in caught.value.findings] == ["hazard"]


async def test_sizes_of_zero_and_markers_keep_their_place(ctx, add, cell, held_feeder):
    queue = ctx.create_queue()
    queue.enqueue_fill(cell, 3)
    idle = [queue.enqueue_kernel(add, 0, args=[cell, 1]), queue.enqueue_marker()]
    assert all(event.status > 0 for event in idle)
    held_feeder.set()
    await ctx.wait(idle)
    assert (await queue.read(cell)).tolist() == [3, 3]


async def test_a_stopped_scope_outlasts_the_commands_that_the_driver_has(ctx, add, held_feeder):
    kept, skipped = ctx.create_buffer(np.zeros(2, np.int32)), ctx.create_buffer([0], np.int32)
    inside, real = threading.Event(), loader().clEnqueueFillBuffer
    loader().clEnqueueFillBuffer = lambda *a: inside.set() or real(*a)
    with trio.CancelScope() as cancel_scope:
        async with ctx.scope() as scope:
            queue = scope.create_queue()
            begun = queue.enqueue_fill(kept, 5)
            queue.enqueue_kernel(add, 1, args=[skipped, 1])
            await trio.to_thread.run_sync(inside.wait)
            cancel_scope.cancel()
            threading.Timer(0.05, held_feeder.set).start()
    assert begun._command.done
    queue = ctx.create_queue()
    assert ((await queue.read(kept))[0], (await queue.read(skipped))[0]) == (5, 0)


async def test_a_stopped_scope_does_not_wait_for_anothers_command(ctx, add, cell, held_feeder):
    foreign = ctx.create_queue().enqueue_fill(cell, 5)
    with trio.move_on_after(0.01):
        async with ctx.scope() as scope:
            scope.create_queue().enqueue_kernel(add, 1, args=[cell, 1], wait_for=[foreign])
    assert not held_feeder.is_set()
    held_feeder.set()
    assert (await ctx.create_queue().read(cell, wait_for=[foreign]))[0] == 5


async def test_a_scope_gives_its_queues_and_their_threads_back(ctx, add, cell, monkeypatch):
    monkeypatch.setattr("aiocl._devices.driver.threads.IDLE_SECONDS", 600)
    before = set(threading.enumerate())
    async with ctx.scope() as scope:
        (queue := scope.create_queue()).enqueue_kernel(add, 1, args=[cell, 1])
        (feeder,) = (one for one in set(threading.enumerate()) - before if "queue" in one.name)
    await trio.to_thread.run_sync(feeder.join, 60)
    assert not feeder.is_alive()
    assert queue._state.handle._driver_object is None
