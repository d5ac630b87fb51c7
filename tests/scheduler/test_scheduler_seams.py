"""What tools and other backends rely on, as docs/scheduler.md describes it."""

import threading

import numpy as np
import pytest
import trio

import aiocl
from aiocl import Semantics, Status
from aiocl._devices.installed import InstalledDevice
from aiocl._host.context import view_of
from aiocl._model.operations import accesses
from aiocl._scheduler.engine.faults import FaultInjector
from aiocl._scheduler.engine.hangs import explain
from aiocl._scheduler.engine.waits import wait_until_idle
from aiocl._scheduler.graph.call import current_call
from aiocl._scheduler.graph.choices import Chooser
from aiocl._scheduler.graph.command import Executor, Started
from aiocl._scheduler.graph.observers import Observer
from aiocl._tools.order import Predecessors


class Recorder(Observer):
    def __init__(self):
        self.edges, self.log, self.labels, self.order = {}, [], {}, Predecessors()

    def command_added(self, command, wait_for, after_all):
        self.labels[command.serial] = command.label
        listed = [earlier.serial for earlier in wait_for]
        by_queue = "barrier" if command.queue.out_of_order else "queue order"
        self.edges[command.label] = [
            (self.labels[serial], "wait list" if serial in listed else by_queue)
            for serial in self.order.add(command, wait_for, after_all)
        ]
        touched = [(access.region[0], access.writes) for access in accesses(command.operation)]
        self.log.append(("added", command.name, touched, current_call() is not None))

    def status_changed(self, command):
        self.log.append(("status", command.status))

    command_ended = status_changed

    def call_started(self, call):
        self.log.append(("call", call.kind))

    def wait_finished(self, wait):
        self.log.append(("waited", wait.satisfied))

    def allocated(self, storage):
        self.log.append(("allocated", storage.allocation.size))

    def freed(self, allocation, by):
        self.log.append(("freed", allocation.size))


async def test_an_observer_sees_each_step():
    async with aiocl.open_context() as ctx:
        view_of(ctx).observe(recorder := Recorder())
        queue, buffer = ctx.create_queue(), ctx.create_buffer(8)
        event = queue.enqueue_fill(buffer, 1, 0, 4)
        await event
        event.add_callback(lambda *_: queue.enqueue_marker())
        await wait_until_idle(ctx._scheduler)
        del buffer
    statuses = [("status", status) for status in (2, 1, 0)]
    assert recorder.log == [
        ("allocated", 8),
        ("added", "fill_buffer", [(4, True)], False),
        *statuses,
        ("waited", True),
        ("call", "event callback"),
        ("added", "marker", [], True),
        *statuses,
        ("freed", 8),
    ]


async def test_edges_are_what_opencl_guarantees_whatever_has_finished():
    async with aiocl.open_context(semantics=Semantics(out_of_order_queues="keep_order")) as ctx:
        view_of(ctx).observe(recorder := Recorder())
        plain, free = ctx.create_queue(), ctx.create_queue(out_of_order=True)
        buffer = ctx.create_buffer(4)
        first = plain.enqueue_marker(label="a")
        plain.enqueue_marker(label="b")
        free.enqueue_fill(buffer, 0, label="c", wait_for=[first])
        free.enqueue_fill(buffer, 0, label="d")
        free.enqueue_barrier(label="e")
        free.enqueue_fill(buffer, 0, label="f")
    assert recorder.edges == {
        "a": [],
        "b": [("a", "queue order")],
        "c": [("a", "wait list")],
        "d": [],
        "e": [("c", "barrier"), ("d", "barrier")],
        "f": [("e", "barrier")],
    }


class FakeDriver(Executor):
    """Takes commands early, has no host addresses, and reports only when told to."""

    runs_ahead = True

    def open_backend(self, scheduler, devices):
        self.scheduler, self.given = scheduler, {}
        return self

    def start(self, command):
        self.given[command.label] = command
        return Started.WILL_REPORT

    def report(self, label, error=None):
        thread = threading.Thread(target=self.scheduler.report, args=(self.given[label], error))
        thread.start()
        thread.join()

    def nothing(self, *arguments):
        return None

    open_queue = allocate = stop = close = nothing


async def test_a_driver_gets_commands_early_and_may_report_out_of_order():
    async with aiocl.open_context(InstalledDevice(driver=FakeDriver())) as ctx:
        driver, queue, gate = ctx._backend, ctx.create_queue(), ctx.create_user_event()
        buffer = ctx.create_buffer(4)
        events = [
            queue.enqueue_fill(buffer, 0, label=label, wait_for=[gate] if label == "c" else [])
            for label in "abcd"
        ]
        assert [event.status for event in events] == [1, 2, 3, 3]
        assert not events[0].cancel()
        driver.report("b")
        await trio.testing.wait_all_tasks_blocked()
        assert events[1].status is Status.SUBMITTED
        gate.complete()
        assert [*driver.given] == ["a", "b", "c", "d"]
        driver.report("a")
        await events[1]
        assert [event.status for event in events] == [0, 0, 1, 2]
        driver.report("c", aiocl.CommandError("lost", -9999))
        driver.report("d")
        with pytest.raises(aiocl.DependencyError, match="lost"):
            await events[3]


async def test_injected_faults(autojump_clock):
    class Unlucky(FaultInjector):
        def before_allocation(self, size):
            raise aiocl.Error("injected", -4)

        def before_start(self, command):
            if command.label == "doomed":
                raise aiocl.CommandError("injected")
            return 3.0

    async with aiocl.open_context() as ctx:
        view_of(ctx).inject(Unlucky())
        queue = ctx.create_queue()
        await queue.enqueue_marker()
        assert trio.current_time() == 3
        with pytest.raises(aiocl.Error, match="injected"):
            ctx.create_buffer(4)
        with pytest.raises(aiocl.CommandError, match="injected"):
            await queue.enqueue_marker(label="doomed")
        with pytest.raises(aiocl.BuildError, match="injected"):
            await ctx.build_program("", label="doomed")


async def test_a_deterministic_context_repeats_itself_and_starts_no_worker():
    semantics = Semantics(ready_order="any", callback_order_across_events="any")

    async def order(seed):
        seen = []
        async with aiocl.open_context(semantics=semantics) as ctx:
            view_of(ctx).choose_with(Chooser(seed), deterministic=True)
            queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
            buffer = ctx.create_buffer(1 << 20, np.int32)
            for n in range(6):
                event = queue.enqueue_fill(buffer, n, wait_for=[gate])
                event.add_callback(lambda e, _, n=n: seen.append((n, e._command.worker)))
            gate.complete()
        assert {worker for _, worker in seen} == {-1}
        return seen

    assert await order(1) == await order(1) != await order(2)


async def test_a_missing_flush_is_explained():
    async with aiocl.open_context(semantics=Semantics(needs_flush=True)) as ctx:
        first = ctx.create_queue().enqueue_marker(label="first")
        second = ctx.create_queue().enqueue_marker(wait_for=[first])
        async with trio.open_nursery() as nursery:
            nursery.start_soon(second.wait)
            await trio.testing.wait_all_tasks_blocked()
            assert ctx._scheduler.is_idle()
            assert explain(ctx._scheduler, "", ctx._state).endswith("whose queue was never flushed")
            first.queue.flush()


@pytest.mark.parametrize("fails", [False, True])
async def test_a_long_chain_needs_no_recursion_and_lets_go_of_its_links(fails):
    async with aiocl.open_context() as ctx:
        queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
        last = gate
        for _ in range(5000):
            last = queue.enqueue_marker(wait_for=[last])
        gate.fail(-1) if fails else gate.complete()
        await queue.finish()
        assert (last.status, last._command.waits_on) == (-14 if fails else 0, None)
        assert not ctx._scheduler.graph.pending
