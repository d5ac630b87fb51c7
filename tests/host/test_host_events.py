import asyncio
import dataclasses
import inspect
import threading
import time

import numpy as np
import pytest
import trio
import trio.testing
from host_support import PATIENCE, on_both_loops, refused, until

import aiocl
from aiocl import ErrorCode, Status


class Boom(Exception):
    pass


def boom(*_):
    raise Boom


@on_both_loops
async def test_a_command_waits_for_its_gate(loop):
    async with aiocl.open_context() as ctx:
        queue, gate, ran = ctx.create_queue(), ctx.create_user_event(), []
        event = queue.enqueue_function(ran.append, 1, wait_for=[gate])
        await loop.sleep(0.01)
        assert (gate.status, event.status, ran) == (Status.SUBMITTED, Status.QUEUED, [])
        gate.complete()
        await event
        assert (gate.status, event.status, ran) == (Status.COMPLETE, Status.COMPLETE, [1])


@on_both_loops
async def test_only_an_out_of_order_queue_overtakes(loop):
    for out_of_order, expected in ((False, "ab"), (True, "ba")):
        async with aiocl.open_context() as ctx:
            queue = ctx.create_queue(out_of_order=out_of_order)
            gate, ran = ctx.create_user_event(), []
            queue.enqueue_function(ran.append, "a", wait_for=[gate])
            queue.enqueue_function(ran.append, "b")
            await loop.sleep(0.01)
            gate.complete()
        assert "".join(ran) == expected


@on_both_loops
async def test_a_barrier_holds_later_commands_and_a_marker_does_not(loop):
    async with aiocl.open_context() as ctx:
        queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
        buffer = ctx.create_buffer(4)
        queue.enqueue_fill(buffer, 1, wait_for=[gate])
        marker = queue.enqueue_marker()
        await queue.enqueue_fill(ctx.create_buffer(4), 2)
        barrier = queue.enqueue_barrier()
        held = queue.enqueue_fill(buffer, 3)
        assert [event.status for event in (marker, barrier, held)] == [Status.QUEUED] * 3
        gate.complete()
        await queue.finish()
        assert (await queue.read(buffer)).tolist() == [3] * 4


@on_both_loops
async def test_callbacks_run_once_in_order_with_the_status_they_asked_for(loop):
    seen = []

    async def slow(event, status):
        seen.append("async")
        await loop.sleep(0.01)
        seen.append("async ended")

    async with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        event = ctx.create_queue().enqueue_marker(wait_for=[gate])
        event.add_callback(slow)
        for on in (Status.COMPLETE, Status.RUNNING, Status.SUBMITTED):
            event.add_callback(lambda *given: seen.append(given), on=on)
        gate.complete()
        assert seen == []
        await event
        assert len(seen) >= 4
    calls = [(event, status) for status in (Status.SUBMITTED, Status.RUNNING, Status.COMPLETE)]
    assert seen == [*calls[:2], "async", calls[2], "async ended"]


@on_both_loops
async def test_a_callback_can_enqueue_and_wait_and_leaving_waits_for_it(loop):
    results = []
    async with aiocl.open_context() as ctx:
        queue, buffer = ctx.create_queue(), ctx.create_buffer(1 << 22)

        async def again(event, status):
            results.append((await queue.read(buffer))[-1])
            if len(results) < 3:
                queue.enqueue_fill(buffer, len(results)).add_callback(again)

        queue.enqueue_fill(buffer, 9).add_callback(again)
    assert results == [9, 1, 2]


@on_both_loops
async def test_a_failure_reaches_its_dependents_across_queues(loop):
    async with aiocl.open_context() as ctx:
        one, other, gate = ctx.create_queue(), ctx.create_queue(), ctx.create_user_event()
        ran, statuses = [], []
        first = one.enqueue_function(ran.append, 1, wait_for=[gate])
        second = one.enqueue_function(ran.append, 2)
        third = other.enqueue_function(ran.append, 3, wait_for=[second])
        for on in (Status.SUBMITTED, Status.COMPLETE):
            third.add_callback(lambda event, status: statuses.append(status), on=on)
        gate.fail(-42)
        with pytest.raises(aiocl.CommandError) as cause:
            await gate
        assert cause.value.code == gate.status == -42
        for event in (first, second, third):
            with refused("EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", "-42") as caught:
                await event
            assert caught.value.__cause__ is cause.value
        await one.enqueue_function(ran.append, 4)
        with pytest.raises(aiocl.DependencyError):
            await one.enqueue_function(ran.append, 5, wait_for=[first])
    assert (ran, statuses) == ([4], [-14, -14])


@pytest.mark.parametrize("observer", ["wait", "status", "callback", "finish", "dependent"])
@on_both_loops
async def test_a_queue_fails_until_its_failure_is_observed(loop, observer):
    async with aiocl.open_context() as ctx:
        queue, ran = ctx.create_queue(), []
        failed = queue.enqueue_function(boom)
        await until(loop, lambda: "-5" in repr(failed))
        behind = queue.enqueue_function(ran.append, "behind")
        if observer == "status":
            assert failed.status is ErrorCode.OUT_OF_RESOURCES
        elif observer == "callback":
            called = loop.Event()
            failed.add_callback(lambda *_: called.set())
            await called.wait()
        else:
            waits = {"wait": failed.wait, "finish": queue.finish, "dependent": behind.wait}
            with pytest.raises(aiocl.CommandError, match="Boom"):
                await waits[observer]()
        await queue.enqueue_function(ran.append, "after")
        await queue.finish()
    assert ran == ["after"]


@on_both_loops
async def test_leaving_raises_a_failure_that_nothing_observed(loop):
    with pytest.raises(aiocl.CommandError, match=r"`boom` \(test_host_events.py:\d+\)") as caught:
        async with aiocl.open_context() as ctx:
            ctx.create_queue().enqueue_function(boom)
    assert isinstance(caught.value.__cause__, Boom)


@on_both_loops
async def test_an_error_callback_gets_each_first_cause(loop):
    errors = []
    async with aiocl.open_context() as ctx:
        ctx.add_error_callback(errors.append)
        queue = ctx.create_queue()
        queue.enqueue_function(boom)
        queue.enqueue_marker()
        ctx.create_user_event().fail(-1)
    assert [type(error.__cause__) for error in errors] == [Boom]


@on_both_loops
async def test_cancelling_a_queued_command_keeps_the_order_of_the_rest(loop):
    async with aiocl.open_context() as ctx:
        queue, gate, ran = ctx.create_queue(), ctx.create_user_event(), []
        queue.enqueue_function(ran.append, "first", wait_for=[gate])
        cancelled = queue.enqueue_function(ran.append, "cancelled")
        dependent = queue.enqueue_function(ran.append, "dependent")
        assert cancelled.cancel()
        assert not cancelled.cancel()
        with pytest.raises(aiocl.CommandCancelled):
            await cancelled
        assert dependent.status < 0
        queue.enqueue_function(ran.append, "last")
        await loop.sleep(0.01)
        gate.complete()
    assert ran == ["first", "last"]


@on_both_loops
async def test_cancelling_a_running_function(loop):
    steps = []

    async def sleeper():
        try:
            steps.append("began")
            await loop.sleep(1000)
        finally:
            steps.append("ended")

    async with aiocl.open_context() as ctx:
        queue = ctx.create_queue()
        event = queue.enqueue_function(sleeper)
        await until(loop, lambda: steps)
        assert event.status is Status.RUNNING
        event.cancel()
        await queue.enqueue_function(steps.append, "next")
        assert event.status is ErrorCode.INVALID_OPERATION
    assert steps == ["began", "ended", "next"]


@on_both_loops
async def test_cancelling_a_wait_leaves_the_command_alone(loop):
    async with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        event = ctx.create_queue().enqueue_marker(wait_for=[gate])
        await loop.cancel_when(lambda: event._command.sleepers, event.wait)
        assert not event._command.sleepers
        gate.complete()
        await event


@on_both_loops
async def test_an_exception_in_a_callback_ends_the_block_and_others_still_run(loop):
    seen = []

    async def block():
        async with aiocl.open_context() as ctx:
            event = ctx.create_queue().enqueue_marker()
            event.add_callback(boom)
            event.add_callback(lambda event, status: seen.append(status))
            await loop.sleep(1000)

    with pytest.raises(Boom):
        await block()
    assert seen == [0]
    await loop.sleep(0)  # no cancellation lingers


@on_both_loops
async def test_several_exceptions_come_out_together(loop):
    async def block():
        async with aiocl.open_context() as ctx:
            ctx.add_destructor_callback(boom)
            raise KeyError

    with pytest.RaisesGroup(KeyError, Boom):
        await block()


@on_both_loops
async def test_an_exception_stops_work_but_callbacks_are_still_called(loop):
    seen = []

    async def block():
        async with aiocl.open_context() as ctx:
            queue = ctx.create_queue()
            running = queue.enqueue_function(loop.sleep, 1000)
            for event in (running, queue.enqueue_function(seen.append, "ran")):
                event.add_callback(lambda event, status: seen.append(status < 0))
            await loop.sleep(0.01)
            raise Boom

    with pytest.raises(Boom):
        await block()
    assert seen == [True, True]


@on_both_loops
async def test_a_hang_explains_itself(loop):
    line = inspect.currentframe().f_lineno
    statuses = []

    async def block():
        async with aiocl.open_context() as ctx:
            gate = ctx.create_user_event()
            event = ctx.create_queue().enqueue_marker(wait_for=[gate], label="blur")
            event.add_callback(lambda event, status: statuses.append(status))

    with pytest.raises(aiocl.HangError) as caught:
        await block()
    assert str(caught.value).endswith(
        f"finish waits on `blur` (test_host_events.py:{line + 6}), which waits on the user event"
        f" made at test_host_events.py:{line + 5}, never set"
    )
    assert statuses == [-14]


@on_both_loops
async def test_a_long_hung_chain_is_told_briefly(loop):
    async def block():
        async with aiocl.open_context() as ctx:
            queue = ctx.create_queue()
            queue.enqueue_marker(wait_for=[ctx.create_user_event("gate")], label="head")
            for _ in range(3000):
                queue.enqueue_marker()

    with pytest.raises(aiocl.HangError, match=r"2998 more commands.*`head`.*`gate`") as caught:
        await block()
    assert len(str(caught.value)) < 500


@on_both_loops
async def test_leaving_is_no_hang_while_a_callback_can_still_open_the_gate(loop):
    async with aiocl.open_context() as ctx:
        gate = ctx.create_user_event()
        event = ctx.create_queue().enqueue_marker(wait_for=[gate])

        async def open_later(*_):
            await loop.sleep(0.03)
            gate.complete()

        ctx.create_queue().enqueue_marker().add_callback(open_later)
        ctx.create_user_event()  # nothing waits on this one
    assert event.status is Status.COMPLETE


@on_both_loops
async def test_a_callback_or_function_that_waits_for_ever_is_a_hang(loop):
    async def on_gate():
        async with aiocl.open_context() as ctx:
            gate = ctx.create_user_event()
            ctx.create_queue().enqueue_marker().add_callback(lambda *_: gate.wait())

    async def on_itself():
        async with aiocl.open_context() as ctx:
            queue = ctx.create_queue()
            queue.enqueue_function(queue.finish)

    with pytest.raises(aiocl.HangError, match=r"in the event callback waits on the user event"):
        await on_gate()
    with pytest.raises(aiocl.HangError, match=r"finish in the host function waits on `finish`"):
        await on_itself()


@on_both_loops
async def test_other_threads_enqueue_and_open_gates(loop):
    async with aiocl.open_context() as ctx:
        queue, gate, buffer = ctx.create_queue(), ctx.create_user_event(), ctx.create_buffer(4)

        def work():
            aiocl.block_on(queue.enqueue_fill(buffer, 7))
            gate.complete()

        thread = threading.Thread(target=work)
        thread.start()
        await gate
        thread.join()
        assert (await queue.read(buffer)).tolist() == [7] * 4


@on_both_loops
async def test_profiling(loop):
    async with aiocl.open_context() as ctx:
        gate, buffer = ctx.create_user_event(), ctx.create_buffer(np.zeros(1 << 20))
        event = ctx.create_queue().enqueue_fill(buffer, 1.0, wait_for=[gate])
        unprofiled = ctx.create_queue(profiling=False).enqueue_marker()
        for without_times in (event, gate, unprofiled):
            with refused("PROFILING_INFO_NOT_AVAILABLE"):
                _ = without_times.profile
        gate.complete()
        await event
        times = event.profile
        assert times.queued < times.submitted <= times.started < times.ended
        assert event.command_type is aiocl.CommandType.FILL_BUFFER


@on_both_loops
async def test_bad_input_is_refused(loop):
    async with aiocl.open_context() as ctx, aiocl.open_context() as other:
        queue, gate = ctx.create_queue(), ctx.create_user_event()
        with refused("INVALID_VALUE"):
            gate.fail(0)
        with refused("INVALID_VALUE"):
            gate.add_callback(print, on=Status.QUEUED)
        with refused("INVALID_VALUE"):
            gate.add_callback(None)
        for wait_for in ([1], gate):
            with refused("INVALID_EVENT_WAIT_LIST"):
                queue.enqueue_marker(wait_for=wait_for)
        with refused("INVALID_CONTEXT"):
            other.create_queue().enqueue_marker(wait_for=[gate])
        gate.complete()
        with refused("INVALID_OPERATION"):
            gate.fail(-1)
    await gate
    for late in (queue.enqueue_marker, ctx.create_user_event, lambda: ctx.create_buffer(4)):
        with refused("INVALID_CONTEXT", "closed"):
            late()


async def test_whatever_waits_is_a_checkpoint():
    async with aiocl.open_context() as ctx:
        queue = ctx.create_queue()
        event = queue.enqueue_marker()
        for wait in (event.wait, queue.finish, lambda: ctx.wait([]), lambda: ctx.wait([event])):
            with trio.testing.assert_checkpoints():
                await wait()


def test_asyncio_gathers_and_times_out():
    async def main():
        async with aiocl.open_context() as ctx:
            queue, gate = ctx.create_queue(), ctx.create_user_event()
            events = [queue.enqueue_marker(wait_for=[gate]) for _ in range(3)]
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(events[0], 0.01)
            asyncio.get_running_loop().call_soon(gate.complete)
            await asyncio.gather(*events)
            return [event.status for event in events]

    assert asyncio.run(main()) == [Status.COMPLETE] * 3


def test_asyncio_run_can_end_with_a_context_still_open_in_a_task():
    statuses, opened = [], asyncio.Event()

    async def holder():
        async with aiocl.open_context() as ctx:
            opened.set()
            event = ctx.create_queue().enqueue_function(asyncio.sleep, 1000)
            event.add_callback(lambda event, status: statuses.append(status))
            await event

    async def main():
        task = asyncio.create_task(holder())
        await opened.wait()
        await asyncio.sleep(0.05)
        assert not task.done()

    asyncio.run(main())
    assert statuses == [ErrorCode.INVALID_OPERATION]


def explode():
    raise ValueError("boom")


async def test_finish_raises_a_failure_that_something_else_observes_meanwhile():
    raised = []

    async def finish(queue):
        with pytest.raises(aiocl.CommandError, match="boom") as caught:
            await queue.finish()
        raised.append(caught.value)

    async with aiocl.open_context() as ctx:
        ctx.add_error_callback(lambda error: None)
        queue, gate = ctx.create_queue(), ctx.create_user_event()
        queue.enqueue_function(explode, wait_for=[gate])
        async with trio.open_nursery() as nursery:
            nursery.start_soon(finish, queue)
            nursery.start_soon(finish, queue)
            await trio.testing.wait_all_tasks_blocked()
            gate.complete()
        assert len(raised) == 2
        await queue.finish()


async def test_finish_raises_neither_what_the_user_caused_nor_what_came_after_it():
    async with aiocl.open_context() as ctx:
        queue, gate = ctx.create_queue(out_of_order=True), ctx.create_user_event()
        queue.enqueue_marker(wait_for=[gate])
        async with trio.open_nursery() as nursery:
            nursery.start_soon(queue.finish)
            await trio.testing.wait_all_tasks_blocked()
            queue.enqueue_function(explode)
            await trio.testing.wait_all_tasks_blocked()
            gate.fail(np.int32(-42))
        assert type(gate.status) is int
        assert gate.status == -42
        with pytest.raises(aiocl.CommandError, match="boom"):
            await queue.finish()


@on_both_loops
async def test_unhashable_and_equal_exceptions_from_callbacks_all_come_out(loop):
    @dataclasses.dataclass
    class Problem(Exception):
        number: int

    def callback(event, status):
        raise Problem(1)

    with pytest.RaisesGroup(Problem, Problem):
        async with aiocl.open_context() as ctx:
            marker = ctx.create_queue().enqueue_marker()
            marker.add_callback(callback)
            marker.add_callback(callback)


@on_both_loops
async def test_polling_a_status_makes_progress_without_the_event_loop(loop):
    async with aiocl.open_context() as ctx:
        queue, large = ctx.create_queue(), ctx.create_buffer(16 << 20)
        events = [queue.enqueue_fill(large, number) for number in range(3)]
        deadline = time.monotonic() + PATIENCE
        while events[-1].status != Status.COMPLETE:
            assert time.monotonic() < deadline
            time.sleep(0.001)


@on_both_loops
async def test_a_block_is_entered_only_once(loop):
    block = aiocl.open_context()
    async with block:
        with refused("INVALID_OPERATION", "only once"):
            await block.__aenter__()
