"""Awaiting a started program, events in `asyncio.wait`, and what a failed wait says."""

import asyncio
import contextvars
import gc
import pickle
import weakref

import numpy as np
import pytest
from host_support import SCALE, UNDEFINED, Asyncio, on_both_loops, refused, until

import aiocl
from aiocl._host import view_of


def under_asyncio(test):
    return lambda: Asyncio.run(test)


def gated_markers(ctx, count):
    gates = [ctx.create_user_event() for _ in range(count)]
    return gates, [ctx.create_queue().enqueue_marker(wait_for=[gate]) for gate in gates]


# Programs


@on_both_loops
async def test_awaiting_a_started_program_gives_it_or_raises_as_the_awaited_call_does(loop):
    async with aiocl.open_context() as ctx:
        unit = await ctx.start_compile_program(SCALE)
        started = ctx.start_link_program([unit])
        assert await started is started is await started
        assert started.kernel_names == ("scale",)

        broken = await ctx.start_compile_program(UNDEFINED)
        with pytest.raises(aiocl.LinkError) as expected:
            await ctx.link_program([broken])
        with pytest.raises(aiocl.LinkError) as caught:
            await (failed := ctx.start_link_program([broken]))
        assert (str(caught.value), caught.value.code) == (str(expected.value), expected.value.code)
        assert caught.value.program is failed


@on_both_loops
async def test_block_on_gives_a_started_program_even_on_the_loop_that_must_notify(loop):
    notified, semantics = [], aiocl.Semantics(waits_overtake_callbacks=False)
    async with aiocl.open_context(semantics=semantics) as ctx:
        started = ctx.start_build_program(SCALE, notify=notified.append)
        assert aiocl.block_on(started).status is aiocl.BuildStatus.SUCCESS
    assert notified == [started]


@under_asyncio
async def test_gather_gives_programs_and_cancelling_it_leaves_them_building():
    async with aiocl.open_context() as ctx:
        started = [ctx.start_build_program(SCALE) for _ in range(2)]
        gathered = asyncio.gather(*started)
        asyncio.get_running_loop().call_soon(gathered.cancel)
        with pytest.raises(asyncio.CancelledError):
            await gathered
        assert await asyncio.gather(*started) == started


@on_both_loops
async def test_a_program_that_a_callback_or_function_returns_is_not_awaited(loop):
    async with aiocl.open_context() as ctx:
        # Awaiting this program raises, which would fail the command or end the block.
        failed = ctx.start_compile_program("#error no", notify=lambda program: program)
        with pytest.raises(aiocl.CompileError):
            await failed

        async def give_it(*_):
            return failed

        for function in (lambda *_: failed, give_it):
            event = ctx.create_queue().enqueue_function(function)
            event.add_callback(function)
            await event
            assert event.status == aiocl.Status.COMPLETE


# asyncio.wait


@under_asyncio
async def test_wait_sorts_the_users_own_events_into_done_and_pending():
    async with aiocl.open_context() as ctx:
        gates, events = gated_markers(ctx, 3)
        assert await asyncio.wait(events, timeout=0.001) == (set(), set(events))
        asyncio.get_running_loop().call_soon(gates[1].complete)
        done, pending = await asyncio.wait(events, return_when=asyncio.FIRST_COMPLETED)
        assert (done, pending) == ({events[1]}, {events[0], events[2]})
        assert (events[1].result(), events[1].exception()) == (None, None)

        others = [asyncio.create_task(asyncio.to_thread(gates[i].complete)) for i in (0, 2)]
        assert await asyncio.wait([*events, *others]) == ({*events, *others}, set())


@under_asyncio
async def test_first_exception_returns_for_a_failure_but_not_for_a_success_or_a_cancel():
    async with aiocl.open_context() as ctx:
        gates, (good, cancelled, bad, last) = gated_markers(ctx, 4)
        waiting = asyncio.create_task(
            asyncio.wait([good, cancelled, bad, last], return_when=asyncio.FIRST_EXCEPTION)
        )
        gates[0].complete()
        cancelled.cancel()
        for _ in range(20):
            await asyncio.sleep(0)
        assert not waiting.done()
        gates[2].fail(-3)
        assert await waiting == ({good, cancelled, bad}, {last})
        gates[3].complete()
        assert [event.cancelled() for event in (good, cancelled, bad)] == [False, True, False]
        assert isinstance(cancelled.exception(), aiocl.CommandCancelled)
        assert bad.exception().__cause__.code == -3
        with pytest.raises(aiocl.DependencyError):
            bad.result()


@pytest.mark.parametrize("ask", [aiocl.Event.result, aiocl.Event.exception])
def test_an_unfinished_event_has_no_outcome(ask):
    with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        assert not gate.done()
        assert not gate.cancelled()
        with pytest.raises(asyncio.InvalidStateError, match="has not ended") as caught:
            ask(gate)
        assert isinstance(caught.value, aiocl.Error)
        with refused("INVALID_OPERATION", "needs a running asyncio loop"):
            gate.add_done_callback(print)


@under_asyncio
async def test_a_failure_is_observed_by_exception_but_not_by_wait_or_done():
    async def block(look):
        async with aiocl.open_context() as ctx:
            (event,), _ = await asyncio.wait([ctx.create_queue().enqueue_function(lambda: 1 / 0)])
            return look(event)

    assert isinstance((await block(aiocl.Event.exception)).__cause__, ZeroDivisionError)
    with pytest.raises(aiocl.CommandError, match="ZeroDivisionError"):
        await block(aiocl.Event.done)


WAYS_TO_WAIT = {
    "wait": lambda event: asyncio.wait([event]),
    "wait_for": lambda event: asyncio.wait_for(event, 60),
    "gather": asyncio.gather,
    "as_completed": lambda event: next(iter(asyncio.as_completed([event]))),
    "shield": asyncio.shield,
}


@pytest.mark.parametrize("way", WAYS_TO_WAIT)
def test_cancelling_any_of_asyncios_waits_leaves_the_command_running(way):
    async def test():
        async with aiocl.open_context() as ctx:
            (gate,), (event,) = gated_markers(ctx, 1)

            async def wait():
                await WAYS_TO_WAIT[way](event)

            await Asyncio.cancel_when(view_of(ctx).waits, wait)
            assert not event.done()
            gate.complete()
            await event
            assert event.status == aiocl.Status.COMPLETE

    Asyncio.run(test)


@under_asyncio
async def test_a_wait_that_timed_out_leaves_nothing_behind():
    async with aiocl.open_context() as ctx:
        gate, tasks = ctx.create_user_event(), asyncio.all_tasks()
        await asyncio.wait([gate], timeout=0.001)
        await until(Asyncio, lambda: asyncio.all_tasks() == tasks)
        await asyncio.wait([gate], timeout=0.001)  # If this lingered, leaving would be a hang.
    assert gate.cancelled()
    reference = weakref.ref(gate)
    del gate
    await asyncio.sleep(0.001)  # The task of the second wait has yet to be cleared away.
    gc.collect(0)
    assert reference() is None


@under_asyncio
async def test_wait_flushes_a_queue_that_needs_it():
    async with aiocl.open_context(semantics=aiocl.Semantics(needs_flush=True)) as ctx:
        event = ctx.create_queue().enqueue_marker()
        assert await asyncio.wait([event]) == ({event}, set())


@under_asyncio
async def test_wait_returns_when_the_context_breaks_down():
    errors = []

    async def block():
        async with aiocl.open_context() as ctx:
            _, events = gated_markers(ctx, 2)
            asyncio.get_running_loop().call_soon(ctx._scheduler.break_down, MemoryError())
            done, _ = await asyncio.wait(events, return_when=asyncio.FIRST_EXCEPTION)
            errors.extend(event.exception() for event in done)

    with pytest.raises(aiocl.Error, match="cannot go on"):
        await block()
    assert [type(error.__cause__) for error in errors] == [MemoryError] * 2


def test_loops_in_turn_can_wait_for_the_same_event():
    with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        assert asyncio.run(asyncio.wait([gate], timeout=0.001)) == (set(), {gate})
        gate.complete()
        assert asyncio.run(asyncio.wait([gate])) == ({gate}, set())


@under_asyncio
async def test_done_callbacks_are_called_once_in_their_context_unless_removed():
    name, calls = contextvars.ContextVar("name", default="caller's"), []
    given = contextvars.Context()
    given.run(name.set, "given")

    def record(event):
        calls.append((event, name.get()))

    async with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        for callback in (calls.append, record, calls.append):
            gate.add_done_callback(callback)
        gate.add_done_callback(record, context=given)
        gate.complete()
        assert gate.remove_done_callback(calls.append) == 2
        await asyncio.wait([gate])
        assert calls == [(gate, "caller's"), (gate, "given")]
        assert gate.remove_done_callback(record) == 0


@under_asyncio
async def test_under_strict_checks_wait_is_the_host_learning_of_the_end():
    async with aiocl.open_context(check=aiocl.Checks(strict=True), trace=True) as ctx:
        x, out = ctx.create_buffer(np.ones(10_000, np.float32)), np.zeros(10_000, np.float32)
        read = ctx.create_queue().enqueue_read(x, out)
        await asyncio.wait([read])
        assert out.sum() == 10_000
        await (fill := ctx.create_queue().enqueue_fill(x, 2))
        assert ctx.trace.happens_before(read, fill, certain_only=True)
    assert not ctx.findings


@under_asyncio
async def test_a_wait_that_times_out_orders_nothing():
    async with aiocl.open_context(trace=True) as ctx:
        (gate,), (pending,) = gated_markers(ctx, 1)
        await asyncio.wait([pending], timeout=0.001)
        later = ctx.create_queue().enqueue_marker()
        gate.complete()
    assert not ctx.trace.happens_before(pending, later)


# Failures


def test_a_dependency_error_shows_its_first_cause_in_full():
    with aiocl.open_context() as ctx:
        scale = aiocl.block_on(ctx.build_program(SCALE)).create_kernel("scale")
        queue, x = ctx.create_queue(), ctx.create_buffer(np.ones(4, np.float32))
        queue.enqueue_kernel(scale, 5, args=[x, 2])
        queue.enqueue_marker(label="between")
        with pytest.raises(aiocl.DependencyError) as caught:
            aiocl.block_on(queue.read(x))
    message, fault = str(caught.value), caught.value.__cause__
    assert isinstance(fault, aiocl.KernelFault)
    assert message.endswith(f" did not run because {fault}")
    assert "x[get_global_id(0)] *= factor" in message
    assert "work-item (4, 0, 0)" in message
    assert str(pickle.loads(pickle.dumps(caught.value))) == message


@on_both_loops
async def test_block_on_in_a_task_does_not_wait_for_callbacks_that_need_the_loop(loop):
    called = []
    async with aiocl.open_context(semantics=aiocl.Semantics(waits_overtake_callbacks=False)) as ctx:
        event = ctx.create_queue().enqueue_marker()
        event.add_callback(lambda *_: called.append(True))
        aiocl.block_on(event)
        assert not called
    assert called
